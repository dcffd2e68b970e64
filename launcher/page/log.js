// The end of a run's log. Each look takes the same few bytes, however large the log is or fast it grows.
import { h } from "./dom.js";
import { feed } from "./feeds.js";
import { plainLog } from "./format.js";
import { button, card, empty, feedState } from "./widgets.js";

const KIB_SHOWN = 64;

/** @type {{id: string, text: string}?} What stays on the screen while its reader has scrolled back. */
let paused = null;

/** @param {{output: string, bytes: number}} answer */
function readLog({ output, bytes }) {
    const isCut = bytes >= KIB_SHOWN * 1024, text = plainLog(output);
    return { isCut, text: isCut ? text.replace(/^[^\n]*\n(?=[^])/, "") : text };
}

/** After each drawing. */
export function followLog() {
    const log = document.querySelector(".log");
    if (!log)
        paused = null;
    else if (!paused)
        log.scrollTop = log.scrollHeight;
}

/**
 * @param {import("./types.js").Context} context
 * @param {import("./types.js").Run} run
 */
export function logCard(context, run) {
    if (run.start === null && !run.restarts)
        return card("Log", empty(run.end ? "It never started, so it has no log." : "It has not started yet."));

    const log = feed(`log ${run.id}`, { words: ["logs", `--last=${KIB_SHOWN}K`, "--", run.id], once: run.end !== null, read: readLog });
    paused = paused?.id === run.id ? paused : null;
    const text = paused?.text ?? log.data?.text ?? "";
    /** @param {boolean} pauses */
    const pause = pauses => {
        if (pauses === (paused !== null))
            return;
        paused = pauses ? { id: run.id, text } : null;
        context.redraw();
    };
    /** @param {{target: HTMLElement}} event */
    const onscroll = ({ target }) => pause(target.scrollHeight - target.scrollTop - target.clientHeight > 40);

    return card("Log", feedState(log, "the log"),
        log.data && h("pre", { class: "log", tabindex: 0, role: "group", "aria-label": `The log of ${run.id}`, onscroll }, text || "Nothing yet."),
        h("div", { class: "bar" },
            log.data?.isCut && h("p", { class: "quiet" }, `This is the last ${KIB_SHOWN} KiB. `, h("code", {}, `gres logs ${run.id}`), " prints it all."),
            paused && button("Paused; follow the end again", () => pause(false))));
}
