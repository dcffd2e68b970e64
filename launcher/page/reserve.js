// The forms that take GRES: now, or at a time.
import { field, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { duration, inputTime, moment, timeOfInput, zone } from "./format.js";
import { select } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */
/** @typedef {(name: string) => string} Values */

const USUAL_TIME = 2 * 3600;

/**
 * @param {Context} context
 * @param {{type?: string?, count?: number}} wish
 */
function requestFields({ status }, { type = null, count = 1 }) {
    /** @type {Record<string, string>} */
    const kinds = {};
    for (const gres of status.gres) {
        kinds[gres.name] = gres.name === "gpu" ? "Any GPU" : gres.name;
        if (gres.type)
            kinds[`${gres.name}:${gres.type}`] = `${gres.name === "gpu" ? "GPU" : gres.name}: ${gres.type}`;
    }
    return [
        h("div", { class: "pair" },
            field("What", select("kind", kinds, type ? `gpu:${type}` : "gpu")),
            field("How many", h("input", { name: "count", type: "number", min: 1, value: count, required: true }))),
        status.gres.some(gres => gres.gpu_memory) &&
            field("GPU memory", h("input", { name: "share" }), "Empty for whole GPUs. A size such as 8G takes only that much of each."),
    ];
}

const noteField = () => field("Note", h("input", { name: "note" }), "Everyone sees it.");

/**
 * Each value is joined to its option, so that none can pass for an option itself.
 * @param {Values} value
 */
function requestWords(value) {
    const options = { "gpu-mem": value("share"), time: value("time"), note: value("note"), user: value("user") };
    return ["reserve", `--gres=${value("kind")}:${value("count")}`,
        ...Object.entries(options).filter(([, text]) => text).map(([name, text]) => `--${name}=${text}`)];
}

/** @param {Context} context */
export function openReserve(context) {
    openForm({
        title: "Reserve now",
        verb: "Reserve",
        body: [
            ...requestFields(context, {}),
            field("For how long", h("input", { name: "time" }), "Such as 90m, 8h or 2d. Empty for the node's default."),
            noteField(),
            h("label", { class: "inline" }, h("input", { name: "wait", type: "checkbox" }), "If it is not free, wait in the queue"),
        ],
        command: value => ({
            words: [...requestWords(value), ...value("wait") ? [] : ["--immediate"]],
            waits: value("wait") ? "Waiting in the queue. Closing this form gives up the place." : undefined,
            outcome: id => `Reserved as ${id}. Your logins can open it now.`,
        }),
    });
}

/**
 * @param {Context} context
 * @param {Partial<import("./types.js").Gap>} gap
 */
export function openBook(context, gap = {}) {
    const { now } = context.status;
    const begin = Math.max(gap.begin ?? Math.ceil(now / 3600) * 3600, now), offered = inputTime(begin);
    const room = gap.end ? gap.end - begin : Infinity;
    // A booking for now has a few minutes less by the time that the form is sent.
    const fits = Math.max(Math.floor((begin > now ? room : room - Math.min(room / 4, 300)) / 60) * 60, 60);

    openForm({
        title: "Book",
        verb: "Book",
        body: [
            ...requestFields(context, gap),
            h("div", { class: "pair" },
                field("From", h("input", { name: "begin", type: "datetime-local", value: offered, required: true }), `In ${zone}.`),
                field("For how long", h("input", { name: "time", value: duration(Math.min(fits, USUAL_TIME)), required: true }),
                    gap.end ? `Free until ${moment(gap.end)}.` : "Such as 90m, 8h or 2d.")),
            noteField(),
            context.isAdmin && field("For the user", h("input", { name: "user" }), "Empty for yourself."),
        ],
        command: value => {
            const time = value("begin") === offered ? begin : timeOfInput(value("begin"));
            return {
                words: [...requestWords(value), time === now ? "--begin=now" : `--begin=@${time}`],
                asRoot: value("user") !== "",
                outcome: id => `Booked as ${id}, from ${time === now ? "now" : moment(time)}.`,
            };
        },
    });
}
