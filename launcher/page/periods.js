// Sums with stretches of time, for the calendar and the chart. Pure.
import { DAY, midnight } from "./format.js";

/** @typedef {import("./types.js").Gap} Gap */
/** @typedef {{since: number, until: number}} Period */

const MOST_COLUMNS = 31;

/**
 * @param {{begin: number, end: number?}} thing
 * @param {{begin: number, end: number}} span
 */
export const overlaps = (thing, span) => thing.begin < span.end && (thing.end ?? Infinity) > span.begin;

/**
 * The stretches in which so many of one type are free.
 * @param {Gap[]} gaps In the order of their begins.
 * @param {number} count
 */
export function gapsFor(gaps, count) {
    /** @type {Gap[]} */
    const joined = [];
    for (const gap of gaps.filter(gap => gap.count >= count)) {
        const last = joined.findLast(({ type }) => type === gap.type);
        if (last?.end === gap.begin)
            last.end = gap.end;
        else
            joined.push({ ...gap, count });
    }
    return joined;
}

/**
 * Days, or as many weeks each as it takes.
 * @param {Period} period
 */
export function columnsOf({ since, until }) {
    const days = Math.round((until - since) / DAY), step = days <= MOST_COLUMNS ? 1 : 7 * Math.ceil(days / 7 / MOST_COLUMNS);
    return Array.from({ length: Math.ceil(days / step) }, (_, i) =>
        ({ since: midnight(since, i * step), until: Math.min(midnight(since, (i + 1) * step), until) }));
}
