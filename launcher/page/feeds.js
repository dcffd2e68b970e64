// The answers of gres that a screen is drawn from. Drawing asks for them by name; each is then
// renewed until a drawing no longer asks for it.
import { gres } from "./gres.js";

const PAUSE = 3000;
const LONGEST_PAUSE = 20_000;
const STALLED_AFTER = 20_000;

/**
 * @template T
 * @typedef {object} Question
 * @property {string[]} words
 * @property {boolean} [asRoot]
 * @property {boolean} [once] It is asked again only after a failure, or when it changes.
 * @property {(answer: {output: string, bytes: number}) => T} [read] By default the answer is JSON.
 */

/** @template T */
class Feed {
    /** @type {T?} The last good answer. */
    data = null;
    /** @type {import("./gres.js").Failure?} */
    error = null;
    /** Whether `data` answers the present question. */
    isCurrent = false;
    isWanted = true;
    asked = 0;
    timer = 0;
    control = new AbortController();

    /** @param {Question<T>} question */
    constructor(question) {
        this.question = question;
    }

    get isStalled() {
        return this.asked > 0 && performance.now() - this.asked > STALLED_AFTER;
    }

    stop() {
        this.control.abort();
        clearTimeout(this.timer);
        this.asked = 0;
    }

    async ask() {
        this.stop();
        const { signal } = this.control = new AbortController();
        const { words, asRoot, read = ({ output }) => JSON.parse(output) } = this.question;
        this.asked = performance.now();
        try {
            const answer = await gres(words, { asRoot, signal });
            if (!signal.aborted)
                Object.assign(this, { data: read(answer), error: null, isCurrent: true });
        } catch (error) {
            if (!signal.aborted)
                Object.assign(this, { error });
        }
        if (signal.aborted)
            return;
        // A node that is slow to answer is asked less often, and one that nobody looks at is not.
        const pause = Math.min(Math.max(PAUSE, 2 * (performance.now() - this.asked)), LONGEST_PAUSE);
        this.asked = 0;
        if ((this.error || !this.question.once) && !cockpit.hidden)
            this.timer = window.setTimeout(() => this.ask(), pause);
        events.dispatchEvent(new Event("answer"));
    }
}

/** @type {Map<string, Feed<any>>} */
const feeds = new Map();

/** Sends "answer". */
export const events = new EventTarget();

/**
 * @template T
 * @param {string} name Under the same name, the old answer stays until a new question has its own.
 * @param {Question<T>} question
 * @returns {Feed<T>}
 */
export function feed(name, question) {
    const known = feeds.get(name), result = known ?? new Feed(question);
    result.isWanted = true;
    if (!known || JSON.stringify(known.question) !== JSON.stringify(question)) {
        feeds.set(name, Object.assign(result, { question, isCurrent: false, error: null }));
        result.ask();
    }
    return result;
}

/** After each drawing. */
export function dropUnwanted() {
    for (const [name, known] of feeds) {
        if (!known.isWanted) {
            known.stop();
            feeds.delete(name);
        }
        known.isWanted = false;
    }
}

export const renewAll = () =>
    Promise.all([...feeds.values()].filter(known => known.error || !known.question.once).map(known => known.ask()));
