// Runs the commands that change something, and tells their outcome.
import { h } from "./dom.js";
import { renewAll } from "./feeds.js";
import { Failure, gres } from "./gres.js";
import { alert, button } from "./widgets.js";

const OUTCOME_SHOWN = 12_000;
let outcomeTimer = 0;
/** @type {Set<string>} */
const underWay = new Set();

/**
 * @typedef {object} Command
 * @property {string[]} words
 * @property {boolean} [asRoot]
 * @property {(output: string) => string} [outcome] By default it is the command's output.
 * @property {string} [waits] What it waits for, if closing the form may withdraw it.
 */

/**
 * @param {"good" | "bad"} tone A failure stays until it is closed.
 * @param {string} title
 * @param {string} text
 */
export function tell(tone, title, text) {
    const place = document.getElementById("outcome");
    const close = () => place?.replaceChildren();
    place?.replaceChildren(alert(tone, title, text.trim(), button("Close", close, { of: "the message" })));
    clearTimeout(outcomeTimer);
    if (tone === "good")
        outcomeTimer = window.setTimeout(close, OUTCOME_SHOWN);
}

/** @param {unknown} error */
export function explain(error) {
    if (error instanceof Failure && error.isDisconnected)
        return "The connection was lost, so it is not known whether this was done. Reconnect, and look.";
    return error instanceof Error ? error.message : String(error);
}

/**
 * @param {Command} command
 * @param {AbortSignal=} signal
 */
async function carryOut({ words, asRoot, outcome = output => output }, signal) {
    const { output, notice } = await gres(words, { asRoot, signal });
    // Of a request that has waited, the standard error has only the news of its waiting.
    tell("good", "Done", `${outcome(output.trim())}\n${signal ? "" : notice}`);
}

/**
 * For what needs neither a question nor an input. A second click counts only once the page shows
 * what the first has done, or a double click would retry a run twice.
 * @param {Command} command
 */
export async function act(command) {
    const key = command.words.join(" ");
    if (underWay.has(key))
        return;
    underWay.add(key);
    await carryOut(command).catch(error => tell("bad", "Not done", explain(error)));
    await renewAll();
    underWay.delete(key);
}

/**
 * @param {string} text
 * @param {HTMLElement} control
 * @param {string=} help
 */
export function field(text, control, help) {
    const id = control.id = `field-${control.getAttribute("name")}`;
    if (help)
        control.setAttribute("aria-describedby", `${id}-help`);
    return h("div", { class: "field" }, h("label", { for: id }, text), control,
        help && h("p", { class: "quiet", id: `${id}-help` }, help));
}

/**
 * A form that stays, with all that was typed, until its command has succeeded or it is closed.
 * @param {object} form
 * @param {string} form.title
 * @param {string} form.verb
 * @param {boolean} [form.endsWork]
 * @param {import("./dom.js").Child} form.body
 * @param {(value: (name: string) => string) => Command} form.command It may throw.
 */
export function openForm({ title, verb, endsWork = false, body, command }) {
    const control = new AbortController();
    const message = h("div", { role: "alert" });
    const submit = h("button", { type: "submit", class: endsWork ? "danger" : "primary" }, verb);
    const cancel = button("Close", () => dialog.close());
    const form = h("form", { class: "stack", onsubmit: send },
        h("h2", { id: "dialog-title" }, title), body, message, h("div", { class: "bar" }, submit, cancel));
    const dialog = h("dialog", { "aria-labelledby": "dialog-title" }, form);

    /** @param {Event} event */
    async function send(event) {
        event.preventDefault();
        if (submit.hasAttribute("aria-disabled"))
            return;
        // Not `disabled`, which would take the focus away.
        submit.setAttribute("aria-disabled", "true");
        try {
            const values = new FormData(form), chosen = command(name => String(values.get(name) ?? "").trim());
            message.replaceChildren(alert("busy", chosen.waits ?? "Working…"));
            await carryOut(chosen, chosen.waits ? control.signal : undefined);
            dialog.close();
        } catch (error) {
            message.replaceChildren(alert("bad", "Not done", explain(error)));
            message.scrollIntoView({ block: "nearest" });
            if (!dialog.open && !(error instanceof Failure && error.isCancelled))
                tell("bad", "Not done", explain(error));
        }
        submit.removeAttribute("aria-disabled");
        renewAll();
    }

    dialog.addEventListener("close", () => {
        control.abort();
        dialog.remove();
    });
    document.body.append(dialog);
    dialog.showModal();
    // A second Enter must not end anything.
    if (document.activeElement === submit && endsWork)
        cancel.focus();
}
