// The part of Cockpit's base1/cockpit.js that the page uses.
declare const cockpit: {
    hidden: boolean;
    addEventListener(name: "visibilitychange", listener: () => void): void;
    channel(options: { payload: "null" }): { addEventListener(name: "close", listener: () => void): void };
    user(): PromiseLike<{ id: number }>;
    spawn(words: string[], options: { binary: true, err: "message", superuser?: "require" }): {
        then(
            done: (data: Uint8Array, message?: string) => void,
            failed: (cause: { problem: string | null, message: string }) => void): void;
        close(problem: string): void;
    };
    dbus(name: null, options: { bus: "internal" }): {
        proxy(face: "cockpit.Superuser", path: string): {
            Current?: string;
            wait(done: (value: unknown) => void): void;
            addEventListener(name: "changed", listener: () => void): void;
        };
    };
};
