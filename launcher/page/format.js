// Numbers and times in words. Times are seconds since the epoch, shown in the browser's zone.

export const DAY = 86400;

/** @param {number} number */
const twoDigits = number => String(number).padStart(2, "0");

/**
 * The two largest units, as gres writes and reads them.
 * @param {number} seconds
 */
export function duration(seconds) {
    const whole = Math.max(Math.floor(seconds), 0);
    for (const [big, small, names] of /** @type {const} */ ([[DAY, 3600, "dh"], [3600, 60, "hm"], [60, 1, "ms"]])) {
        const rest = Math.floor(whole % big / small);
        if (whole >= big)
            return `${Math.floor(whole / big)}${names[0]}${rest ? twoDigits(rest) + names[1] : ""}`;
    }
    return `${whole}s`;
}

/** @param {number} bytes */
export const size = bytes => bytes < 2 ** 30 ? `${Math.round(bytes / 2 ** 20)} MiB` : `${+(bytes / 2 ** 30).toFixed(1)} GiB`;

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Intl.DateTimeFormatOptions} options */
function formatter(options) {
    const format = new Intl.DateTimeFormat("en-GB", options);
    return (/** @type {number} */ time) => format.format(time * 1000).replace(",", "");
}

export const clock = formatter({ hour: "2-digit", minute: "2-digit" });
export const day = formatter({ weekday: "short", day: "numeric", month: "short" });
export const shortDay = formatter({ day: "numeric", month: "short" });
export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {number} time */
export const moment = time => `${day(time)} ${clock(time)}`;

/**
 * The start of a day, which need not have 24 hours.
 * @param {number} time
 * @param {number} daysLater
 */
export function midnight(time, daysLater = 0) {
    const date = new Date(time * 1000);
    return new Date(date.getFullYear(), date.getMonth(), date.getDate() + daysLater).getTime() / 1000;
}

/**
 * As an input of the type datetime-local has it.
 * @param {number} time
 */
export function inputTime(time) {
    const date = new Date(time * 1000);
    return `${date.getFullYear()}-${twoDigits(date.getMonth() + 1)}-${twoDigits(date.getDate())}T${clock(time)}`;
}

/**
 * The reverse. Like gres, it refuses a time that the clocks skip or show twice.
 * @param {string} text
 */
export function timeOfInput(text) {
    const time = new Date(text).getTime() / 1000;
    if (Number.isNaN(time))
        throw new Error("Give a whole date and time.");
    if (inputTime(time) !== text)
        throw new Error(`The clocks skip ${text.replace("T", " ")} in ${zone}; pick a later time.`);
    if ([1800, 3600].some(step => inputTime(time + step) === text))
        throw new Error(`The clocks show ${text.replace("T", " ")} twice in ${zone}; pick another time.`);
    return time;
}

/** @param {{name: string, index: number?}} gres */
export const gresName = gres => gres.index === null ? gres.name : `${gres.name} ${gres.index}`;

/** @param {import("./types.js").Grant} grant */
export function holdings(grant) {
    const parts = grant.gres.map(gres =>
        gresName(gres) + (gres.count > 1 ? ` × ${gres.count}` : gres.share ? ` (${size(gres.share)})` : ""));
    return parts.join(", ") || (grant.reservation ? `a part of ${grant.reservation}` : `CPUs ${grant.cpus}`);
}

/** @param {import("./types.js").Grant} grant */
export function timeLeft(grant) {
    if (grant.state === "ending" || grant.suspended)
        return grant.suspended ? "suspended" : "ending";
    if (grant.time_left !== null)
        return `${duration(grant.time_left)} left`;
    // A job's limit may be one that the scheduler has not told yet.
    return grant.yields ? "yields" : grant.kind === "job" || grant.reservation ? "" : "no limit";
}

/**
 * A log as a terminal would have left it: each progress bar's last state, and no colours.
 * @param {string} text
 */
export function plainLog(text) {
    return text
        // eslint-disable-next-line no-control-regex
        .replace(/\x1b\[[ -?]*[@-~]/g, "")
        .split("\n")
        .map(line => line.split("\r").findLast(Boolean) ?? "")
        .join("\n")
        .replace(/[^\P{Cc}\t\n]|\p{Bidi_Control}/gu, "?");
}
