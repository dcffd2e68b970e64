// The pieces that the screens share.
import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {"good" | "busy" | "warning" | "bad" | "plain"} Tone */

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const label = (tone, text) => h("span", { class: `label ${tone}` }, text);

/**
 * @param {Tone} tone
 * @param {string} title
 * @param {Child[]} details
 */
export const alert = (tone, title, ...details) =>
    h("p", { class: `alert ${tone}`, "data-key": title }, h("strong", {}, title), ...details);

/** @param {Child[]} children */
export const empty = (...children) => h("p", { class: "empty" }, ...children);

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) =>
    h("section", { class: "card", "data-key": title }, h("h2", {}, title), ...children);

/**
 * @param {string} name
 * @param {number} value
 * @param {number} most
 * @param {string} figure
 */
export const gauge = (name, value, most, figure) =>
    h("div", { class: "gauge" }, h("span", {}, name), h("span", { class: "meter", style: `--part: ${100 * value / most}%;` }), h("span", {}, figure));

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {{of?: string, kind?: "primary" | "secondary" | "link", disabled?: boolean}} how
 *     `of` tells it from its like, for those who hear the page.
 */
export const button = (text, onclick, { of, kind = "link", disabled = false } = {}) =>
    h("button", { type: "button", class: kind, onclick, disabled, "data-key": text, "aria-label": of && `${text} ${of}` }, text);

/**
 * A column that has nothing is left out. One with the heading Actions holds buttons.
 * @template T
 * @param {T[]} rows
 * @param {(row: T) => string} keyOf
 * @param {Record<string, (row: T) => Child>} columns
 */
export function table(rows, keyOf, columns) {
    const filled = Object.entries(columns)
        .map(([heading, cellOf]) => rows.map(row => h("td", { "data-label": heading, "data-key": heading }, cellOf(row))))
        .filter(cells => cells.some(cell => cell.hasChildNodes()));
    return h("table", {},
        h("thead", {}, h("tr", {}, filled.map(([first]) => h("th", { "data-key": first.dataset.key }, first.dataset.label)))),
        h("tbody", {}, rows.map((row, i) => h("tr", { "data-key": keyOf(row) }, filled.map(cells => cells[i])))));
}

/**
 * @param {string} name
 * @param {Record<string, string>} choices The text of each value.
 * @param {string} chosen
 * @param {((value: string) => void)=} changed
 */
export const select = (name, choices, chosen, changed) =>
    h("select", { name, onchange: changed && (event => changed(event.target.value)) },
        Object.entries(choices).map(([value, text]) => h("option", { value, selected: value === chosen, "data-key": value }, text)));

/**
 * @param {string} text
 * @param {HTMLElement} control
 */
export const labelled = (text, control) => h("label", { class: "inline", "data-key": text }, text, control);

/**
 * What stands for a feed that has no answer yet, and above one that has failed.
 * @param {{data: unknown, error: Error?}} feed
 * @param {string} what
 */
export const feedState = (feed, what) =>
    feed.error ? alert("bad", `Cannot read ${what}`, feed.error.message) : !feed.data && empty("Loading…");

/**
 * @param {import("./types.js").Context} context
 * @param {{user: string?, uid?: number?}} owned
 */
export const userName = (context, owned) => (owned.user ?? "other users") + (owned.uid === context.uid ? " (you)" : "");
