// The third screen: the viewer's submitted runs, and one of them with its log.
import { retryArrayButton, runButtons } from "./actions.js";
import { h } from "./dom.js";
import { feed } from "./feeds.js";
import { duration, moment, size } from "./format.js";
import { logCard } from "./log.js";
import { button, card, empty, feedState, label, labelled, table } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */
/** @typedef {import("./types.js").Run} Run */

const FIRST_ROWS = 25;
const MOST_ROWS = 200;
/** @type {Record<string, import("./widgets.js").Tone>} */
const TONES = { running: "busy", held: "warning", succeeded: "good", failed: "bad" };

let rows = FIRST_ROWS;

/** @param {Run} run */
const stateLabel = run => label(TONES[run.state] ?? "plain", run.state);

/** @param {string} id */
const link = id => h("a", { href: `#/runs/${id}` }, id);

/**
 * @param {Context} context
 * @param {Run} run
 */
const timeTaken = (context, run) => run.start !== null && duration((run.end ?? context.status.now) - run.start);

/**
 * @param {Context} context
 * @param {string} title
 * @param {Run[]} runs
 */
function runsCard(context, title, runs) {
    const showMore = () => {
        rows = Math.min(2 * rows, MOST_ROWS);
        context.redraw();
    };
    return runs.length > 0 && card(title, table(runs, run => run.id, {
        Id: run => link(run.id),
        State: stateLabel,
        Command: run => h("code", {}, run.command),
        GRES: run => run.gres ?? run.request,
        Time: run => timeTaken(context, run),
        Ended: run => run.end !== null && moment(run.end),
        "Waits for": run => run.waits_for,
        Why: run => [run.state !== "succeeded" && run.reason, run.retried_as && h("div", {}, "Retried as ", link(run.retried_as))],
        Note: run => run.note,
        Actions: run => runButtons(context, run),
    }), runs.length >= rows && (rows < MOST_ROWS
        ? button("Show more", showMore, { of: title.toLowerCase() })
        : h("p", { class: "quiet" }, "There may be more. Open a run by its id.")));
}

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
function openById(event) {
    event.preventDefault();
    location.hash = `#/runs/L${String(new FormData(event.target).get("run")).replace(/\D/g, "")}`;
}

/** @param {Context} context */
function runList(context) {
    /** @type {import("./feeds.js").Question<Run[]>} */
    const question = { words: ["show", "--json", `--recent=${rows}`] };
    const recent = feed("runs", question), runs = recent.data ?? [];
    return [
        h("div", { class: "bar" }, h("h2", {}, "Your runs"),
            h("form", { class: "bar end", onsubmit: openById },
                labelled("Id", h("input", { name: "run", size: 8, required: true, pattern: " *[Ll]?[0-9]+ *", title: "An id, such as L12" })),
                h("button", { class: "secondary" }, "Open"))),
        feedState(recent, "your runs"),
        recent.data?.length === 0 && card("No run yet", empty("Submit one in a terminal: ", h("code", {}, "gres submit -G1 -- python train.py"))),
        runsCard(context, "Running", runs.filter(run => run.state === "running")),
        runsCard(context, "Waiting", runs.filter(run => run.state === "waiting" || run.state === "held")),
        runsCard(context, "Ended", runs.filter(run => run.end !== null).reverse().sort((a, b) => Number(b.end) - Number(a.end))),
    ];
}

/**
 * @param {Context} context
 * @param {Run} run
 */
function facts(context, run) {
    /** @type {Record<string, import("./dom.js").Child>} */
    const all = {
        Directory: h("code", {}, run.directory),
        Log: h("code", {}, run.log),
        Note: run.note,
        GRES: run.gres ?? run.request,
        Array: run.array,
        "Waits for": run.waits_for,
        Submitted: moment(run.submitted),
        Started: run.start !== null && moment(run.start),
        Time: timeTaken(context, run),
        "Time limit": run.time_limit !== null && duration(run.time_limit),
        "Why it ended": run.reason,
        "Peak memory": run.peak_memory !== null && size(run.peak_memory),
        "Peak GPU memory": run.peak_gpu_memory !== null && size(run.peak_gpu_memory),
        "Mean GPU load": run.mean_load !== null && `${run.mean_load}%`,
        "Retried as": run.retried_as && link(run.retried_as),
    };
    return h("dl", { class: "card facts" }, Object.entries(all).map(([name, value]) =>
        value && h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value))));
}

/**
 * @param {Context} context
 * @param {string} id
 */
function oneRun(context, id) {
    /** @type {import("./feeds.js").Question<Run>} */
    const question = { words: ["show", "--json", "--", id] };
    const shown = feed(`run ${id}`, question), run = shown.data;
    return [
        h("div", { class: "bar" }, h("a", { href: "#/runs" }, "Your runs"), h("h2", {}, `Run ${id}`), run && stateLabel(run),
            run && h("div", { class: "bar end" }, runButtons(context, run), run.array && run.state === "failed" && retryArrayButton(context, run.array))),
        feedState(shown, "this run"),
        run && [h("p", {}, h("code", {}, run.command)), logCard(context, run), facts(context, run)],
    ];
}

/**
 * @param {Context} context
 * @param {string} id From the address, where a range could ask for any number of runs.
 */
export const runs = (context, id) => /^L\d+$/.test(id) ? oneRun(context, id) : runList(context);
