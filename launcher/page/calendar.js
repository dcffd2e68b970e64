// The second screen: a day or a week, its gaps, and who has what in it.
import { bookingButtons, leaseButtons } from "./actions.js";
import { h } from "./dom.js";
import { feed } from "./feeds.js";
import { DAY, day, duration, midnight, moment, zone } from "./format.js";
import { gapsFor, overlaps } from "./periods.js";
import { openBook } from "./reserve.js";
import { gpusByType, period, timeline } from "./timeline.js";
import { button, card, empty, feedState, labelled, select, table, userName } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */
/** @typedef {import("./types.js").Gap} Gap */

const MOST_DAYS = 366;
const MOST_ROWS = 100;

const chosen = { days: 7, offset: 0, count: 1 };

/**
 * @param {Context} context
 * @param {Partial<typeof chosen>} change
 */
function choose(context, change) {
    Object.assign(chosen, change);
    chosen.offset = Math.min(Math.max(chosen.offset, 0), MOST_DAYS - chosen.days - 2);
    context.redraw();
}

/** @param {unknown[]} rows */
const leftOut = rows => rows.length > MOST_ROWS && h("p", { class: "quiet" }, `And ${rows.length - MOST_ROWS} more; a single day shows fewer.`);

/**
 * @param {Context} context
 * @param {Gap[]} all
 * @param {import("./timeline.js").Span} span
 */
function gapsCard(context, all, span) {
    const types = gpusByType(context.status);
    const counts = Array.from({ length: Math.max(...[...types.values()].map(gpus => gpus.length)) }, (_, i) => String(i + 1));
    const gaps = gapsFor(all, chosen.count).filter(gap => overlaps(gap, span)).map(gap => ({ ...gap, begin: Math.max(gap.begin, span.begin) }));
    const isNow = (/** @type {Gap} */ gap) => gap.begin === context.status.now;
    return card("When can I have them?",
        labelled("GPUs of one type", select("count", Object.fromEntries(counts.map(count => [count, count])), String(chosen.count),
            value => choose(context, { count: Number(value) }))),
        !gaps.length ? empty("Not in these days.") : table(gaps.slice(0, MOST_ROWS), gap => `${gap.type} ${isNow(gap) || gap.begin}`, {
            Type: gap => gap.type,
            From: gap => isNow(gap) ? "now" : moment(gap.begin),
            Until: gap => gap.end ? `${moment(gap.end)} (${duration(gap.end - gap.begin)})` : "open",
            Actions: gap => button("Book", () => openBook(context, gap), { of: `${gap.count} ${gap.type ?? "GPU"} ${period(gap)}`, disabled: !context.isLive }),
        }), leftOut(gaps));
}

/**
 * @param {Context} context
 * @param {import("./types.js").Item} item
 */
function itemButtons(context, item) {
    const grant = context.status.grants.find(({ id }) => id === item.id);
    if (item.kind === "booking" && item.end && !grant)
        return bookingButtons(context, { ...item, end: item.end, request: item.what });
    return grant ? leaseButtons(context, grant) : [];
}

/**
 * @param {Context} context
 * @param {import("./types.js").Item[]} items
 */
function itemsCard(context, items) {
    // The viewer's own are never among those left out.
    const shown = items.filter((item, i) => i < MOST_ROWS || item.uid === context.uid);
    return card("Leases and bookings", !items.length ? empty("Nothing is leased or booked in these days.") : table(shown, item => item.id ?? item.kind, {
        Id: item => item.id,
        Kind: item => item.kind + (item.yields ? ", yields" : ""),
        User: item => item.user && userName(context, item),
        What: item => item.what,
        From: item => moment(item.begin),
        Until: item => item.end ? moment(item.end) : "open",
        Note: item => [item.note, item.warning && h("p", { class: "trouble" }, `It ${item.warning}`)],
        Actions: item => itemButtons(context, item),
    }), shown.length < items.length && leftOut(items));
}

/** @param {Context} context */
export function calendar(context) {
    const { days, offset } = chosen, { now } = context.status;
    const span = { begin: midnight(now, offset), end: midnight(now, offset + days), days };
    // gres counts days in the node's zone, which may be a day behind.
    /** @type {import("./feeds.js").Question<import("./types.js").Agenda>} */
    const question = { words: ["calendar", "--json", `--days=${Math.min(Math.ceil((span.end - now) / DAY) + 2, MOST_DAYS)}`] };
    const agenda = feed("calendar", question);
    const items = agenda.data?.items.filter(item => overlaps(item, span)) ?? [];
    // The two answers are of different moments. A gap that is open in either begins now.
    const gaps = agenda.data?.gaps.map(gap => gap.begin <= Math.max(now, agenda.data?.now ?? 0) ? { ...gap, begin: now } : gap)
        .filter(gap => (gap.end ?? Infinity) > now) ?? [];
    const hasGpus = gpusByType(context.status).size > 0;
    const unit = days > 1 ? "week" : "day";

    return [
        h("div", { class: "bar" },
            h("h2", { "aria-live": "polite" }, days > 1 ? `${day(span.begin)} to ${day(span.end - 1)}` : day(span.begin)),
            h("div", { class: "bar" },
                button("Previous", () => choose(context, { offset: offset - days }), { of: unit }),
                button("Today", () => choose(context, { offset: 0 })),
                button("Next", () => choose(context, { offset: offset + days }), { of: unit })),
            labelled("Show", select("days", { 1: "a day", 7: "a week" }, String(days), value => choose(context, { days: Number(value) }))),
            context.status.gres.length > 0 &&
                h("div", { class: "end" }, button("Book", () => openBook(context), { kind: "primary", disabled: !context.isLive }))),
        feedState(agenda, "the calendar"),
        agenda.data && hasGpus && [
            h("div", { class: "card", "data-key": "timeline", "aria-busy": String(!agenda.isCurrent) },
                timeline(context, { items, gaps: gaps.filter(gap => overlaps(gap, span)) }, span),
                h("p", { class: "quiet" },
                    `Pick a free time to book it. A booking has a dashed edge, and may get other GPUs of its type. Times are in ${zone}.`)),
            gapsCard(context, gaps, span),
        ],
        agenda.data && itemsCard(context, items),
    ];
}
