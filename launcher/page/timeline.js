// The calendar's picture: a row for each GPU, and one for each type with its gaps.
import { h } from "./dom.js";
import { clock, day, gresName, midnight, moment } from "./format.js";
import { openBook } from "./reserve.js";
import { userName } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */
/** @typedef {import("./types.js").Item} Item */
/** @typedef {import("./types.js").Gap} Gap */
/** @typedef {{begin: number, end: number, days: number}} Span */

// For the users. Green is for gaps, and red for what is out of service.
const HUES = [185, 210, 45, 275, 320, 25, 240];

/**
 * @param {{begin: number, end: number?}} thing
 * @param {Span} span
 */
function place({ begin, end }, span) {
    const part = (/** @type {number} */ time) => 100 * Math.min(Math.max((time - span.begin) / (span.end - span.begin), 0), 1);
    return `left: ${part(begin).toFixed(3)}%; width: ${(part(end ?? Infinity) - part(begin)).toFixed(3)}%;`;
}

/** @param {import("./types.js").Status} status */
export const gpusByType = status => Map.groupBy(status.gres.filter(gres => gres.name === "gpu"), gpu => gpu.type);

/** @param {Span} span */
function ticks(span) {
    if (span.days > 1)
        return Array.from({ length: span.days }, (_, i) => ({ begin: midnight(span.begin, i), end: midnight(span.begin, i + 1) }));
    const starts = [0, 3, 6, 9, 12, 15, 18, 21].map(hour => new Date(span.begin * 1000).setHours(hour) / 1000);
    return starts.map((begin, i) => ({ begin, end: starts[i + 1] ?? span.end }));
}

/** @param {{begin: number, end: number?}} thing */
export const period = ({ begin, end }) => `from ${moment(begin)}${end ? ` to ${moment(end)}` : " on"}`;

/**
 * @param {Context} context
 * @param {Item} item
 * @param {Span} span
 * @param {number} lane
 */
function bar(context, item, span, lane) {
    const isMaintenance = item.kind === "maintenance";
    const text = isMaintenance ? "maintenance" : userName(context, item) + (item.yields ? ", yields" : "");
    const kinds = [item.kind, item.uid === context.uid && "own", item.yields && "yields"].filter(Boolean).join(" ");
    return h("div", {
        class: `item ${kinds}`,
        "data-key": item.id,
        style: `${place(item, span)} --lane: ${lane}; --hue: ${HUES[item.uid % HUES.length]};`,
        title: [isMaintenance ? text : `${item.kind} ${item.id} of ${item.user}`, period(item), item.note].filter(Boolean).join("\n"),
    }, text, item.note && `: ${item.note}`);
}

/**
 * A click begins the booking at the half hour, or in a week the hour, under the pointer.
 * @param {Context} context
 * @param {Gap[]} gaps Of one type.
 * @param {Span} span
 * @param {MouseEvent & {currentTarget: HTMLElement, target: HTMLElement}} event
 */
function pick(context, gaps, span, event) {
    const box = event.currentTarget.getBoundingClientRect(), step = span.days > 1 ? 3600 : 1800;
    const offset = (event.clientX - box.left) / box.width * (span.end - span.begin);
    // A key press has no place, and means the begin of the gap that has the focus.
    const time = event.detail ? span.begin + offset : Math.max(Number(event.target.dataset.begin), span.begin);
    const gap = gaps.find(({ begin, end }) => begin <= time && time < (end ?? Infinity));
    if (gap && context.isLive && !event.target.matches(".item:not(.yields)"))
        openBook(context, { ...gap, count: 1, begin: Math.max(gap.begin, time - (time - span.begin) % step) });
}

/**
 * @param {string} name
 * @param {Span} span
 * @param {import("./dom.js").Attributes} attributes
 * @param {import("./dom.js").Child[]} children
 */
const row = (name, span, attributes, ...children) => h("div", { class: "row", "data-key": name },
    h("div", { class: "name", title: name }, name),
    h("div", { class: "track", ...attributes }, ticks(span).map(tick => h("div", { class: "tick", style: place(tick, span) })), ...children));

/**
 * @param {Context} context
 * @param {import("./types.js").Gres} gpu
 * @param {Item[]} items
 * @param {Gap[]} gaps
 * @param {Span} span
 */
function gpuRow(context, gpu, items, gaps, span) {
    /** @type {number[]} When each lane is free again. Shares of one GPU lie side by side. */
    const lanes = [];
    const bars = items.filter(item => item.kind === "maintenance" || item.gpus.includes(gpu.index ?? -1)).map(item => {
        const free = lanes.findIndex(end => end <= item.begin), lane = free < 0 ? lanes.length : free;
        lanes[lane] = item.end ?? Infinity;
        return bar(context, item, span, lane);
    });
    const { now } = context.status;
    if (gpu.outage)
        bars.push(h("div", { class: "item outage", style: `${place({ begin: now, end: null }, span)} --lane: ${lanes.push(0) - 1};` },
            `${gpu.outage.state}: ${gpu.outage.reason ?? ""}`));
    return row(gresName(gpu), span, { style: `--lanes: ${lanes.length || 1};`, onclick: event => pick(context, gaps, span, event) },
        now > span.begin && h("div", { class: "past", style: place({ begin: span.begin, end: now }, span) }), bars);
}

/**
 * @param {Context} context
 * @param {string?} type
 * @param {Gap[]} gaps
 * @param {Span} span
 */
const gapRow = (context, type, gaps, span) => row(type ?? "GPUs", span, { class: "track gaps", onclick: event => pick(context, gaps, span, event) },
    gaps.map(gap => h("button", {
        type: "button",
        class: "gap",
        disabled: !context.isLive,
        // The first gap begins anew at each answer, and must not lose the focus for that.
        "data-key": gap.begin === context.status.now ? "now" : gap.begin,
        "data-begin": gap.begin,
        style: place(gap, span),
        "aria-label": `${gap.count} free of ${type ?? "the GPUs"} ${period(gap)}: book`,
        title: `${gap.count} free ${period(gap)}`,
    }, `${gap.count} free`)));

/**
 * @param {Context} context
 * @param {{items: Item[], gaps: Gap[]}} agenda Only what overlaps the span.
 * @param {Span} span
 */
export function timeline(context, { items, gaps }, span) {
    const types = gpusByType(context.status);
    return h("div", { class: "timeline", role: "group", "aria-label": "The GPUs over time", tabindex: 0 },
        h("div", { class: "row scale" }, h("div", { class: "name" }), h("div", { class: "track" },
            ticks(span).map(tick => h("div", { class: "tick", style: place(tick, span) }, (span.days > 1 ? day : clock)(tick.begin))))),
        [...types].map(([type, gpus]) => {
            const own = gaps.filter(gap => gap.type === type);
            return [gapRow(context, type, own, span), ...gpus.map(gpu => gpuRow(context, gpu, items, own, span))];
        }));
}
