// Runs gres through Cockpit. Each word is one argument, and no shell sees any.

const CONNECTION_PROBLEMS = ["disconnected", "timeout", "no-session", "no-host", "protocol-error"];

export class Failure extends Error {
    /** @param {{problem: string?, message: string}} cause */
    constructor({ problem, message }) {
        super(problem === "not-found" ? "The gres command is not installed on this node."
            : problem === "access-denied" ? "This needs administrative access, which is turned off."
            : message.trim());
        this.isDisconnected = CONNECTION_PROBLEMS.includes(problem ?? "");
        this.isCancelled = problem === "cancelled";
    }
}

// A command that is started after the connection has gone would never end. This channel's end tells of it.
let isConnected = true;
cockpit.channel({ payload: "null" }).addEventListener("close", () => {
    isConnected = false;
});

/**
 * @param {string[]} words
 * @param {{asRoot?: boolean, signal?: AbortSignal}} how
 * @returns {Promise<{output: string, bytes: number, notice: string}>} `notice` is the standard error.
 */
export function gres(words, { asRoot = false, signal } = {}) {
    if (!isConnected)
        return Promise.reject(new Failure({ problem: "disconnected", message: "The connection is lost." }));
    return new Promise((resolve, reject) => {
        // As bytes, because Cockpit gives up on a log that is not UTF-8.
        const process = cockpit.spawn(["gres", ...words], { binary: true, err: "message", superuser: asRoot ? "require" : undefined });
        const cancel = () => process.close("cancelled");
        signal?.addEventListener("abort", cancel);
        process.then(
            (data, notice) => {
                signal?.removeEventListener("abort", cancel);
                resolve({ output: new TextDecoder().decode(data), bytes: data.length, notice: notice ?? "" });
            },
            cause => {
                signal?.removeEventListener("abort", cancel);
                reject(new Failure(cause));
            });
    });
}
