// The buttons of a lease, a waiting request, a booking and a run. Each is there only if the viewer may use it.
import { act, field, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { counted, gresName, holdings, moment } from "./format.js";
import { button } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */
/** @typedef {import("./types.js").Owned} Owned */

const MOST_NAMED = 8;
const FOLLOWERS = "any run that may start only after its success";

/**
 * @param {Context} context
 * @param {Owned} owned
 * @param {string} text
 * @param {(asRoot: boolean) => void} action
 */
function offer(context, owned, text, action) {
    const isOwn = owned.uid === context.uid;
    return context.hasLeases && (isOwn || context.isAdmin) &&
        button(text, () => action(!isOwn), { of: owned.id, disabled: !context.isLive });
}

/**
 * @param {Context} context
 * @param {Owned} owned
 * @param {number?=} end
 */
const extendButton = (context, owned, end) => offer(context, owned, "Extend", asRoot => openForm({
    title: `Extend ${owned.id}`,
    verb: "Extend",
    body: [
        end ? h("p", {}, `It now ends on ${moment(end)}.`) : null,
        field("By how much", h("input", { name: "time", value: "1h", required: true }), "Such as 30m, 2h or 1d."),
    ],
    command: value => ({ words: ["extend", "--", owned.id, value("time")], asRoot }),
}));

/**
 * @param {Context} context
 * @param {Owned} owned
 * @param {object} what
 * @param {string} what.verb
 * @param {string} what.noun
 * @param {() => (string | false | null | undefined)[]} what.ends
 * @param {boolean} [what.onlyWaiting] It must not end what has started since the form was opened.
 */
function endButton(context, owned, { verb, noun, ends, onlyWaiting = false }) {
    return offer(context, owned, verb, asRoot => {
        const lines = ends().filter(Boolean);
        openForm({
            title: `${verb} ${noun} ${owned.id}${asRoot ? ` of ${owned.user}` : ""}?`,
            verb: `${verb} ${owned.id}`,
            endsWork: true,
            body: [
                h("div", {}, h("p", {}, "This ends:"), h("ul", { class: "bullets" }, lines.map(line => h("li", {}, line)))),
                owned.note && h("p", { class: "quiet" }, `Its note: ${owned.note}`),
                asRoot && field("Reason", h("input", { name: "reason", required: true }), `${owned.user} is told it.`),
            ],
            command: value => ({
                words: ["release", ...onlyWaiting ? ["--waiting"] : [], ...asRoot ? [`--reason=${value("reason")}`] : [], "--", owned.id],
                asRoot,
                outcome: output => output.includes("\n") ? `Released ${counted(output.split("\n").length, "run")}.` : output,
            }),
        });
    });
}

/** @param {string[]} lines */
const firstOf = lines => lines.length > MOST_NAMED ? [...lines.slice(0, MOST_NAMED), `${lines.length - MOST_NAMED} more like these`] : lines;

/**
 * @param {import("./types.js").Status} status
 * @param {import("./types.js").Grant} grant
 */
function workOf(status, grant) {
    const processes = status.gres
        .filter(gres => gres.holders.some(holder => holder.grant === grant.id))
        .flatMap(gres => (gres.processes ?? []).filter(process => process.uid === grant.uid).map(process => {
            const isShared = gres.holders.some(holder => holder.user === grant.user && holder.grant !== grant.id);
            return `${process.command} (process ${process.pid}) on ${gresName(gres)}${isShared ? ", if it is this lease's" : ""}`;
        }));
    const runs = status.grants.filter(run => run.reservation === grant.id).map(run => `run ${run.id}: ${run.command ?? ""}`);
    const isLast = !status.grants.some(other => other.uid === grant.uid && other.id !== grant.id && other.reservation !== grant.id);
    // The page has only the head of a long queue.
    const mayHaveRuns = status.queue.some(waiter => waiter.reservation === grant.id) ||
        grant.kind === "reservation" && status.queue_length > status.queue.length;
    return [
        `the lease of ${holdings(grant)}`,
        grant.command && `its command: ${grant.command}`,
        ...firstOf(processes),
        ...firstOf(runs),
        mayHaveRuns && "any run that waits for its turn in it",
        grant.kind === "submit" && FOLLOWERS,
        grant.needed_to_log_in && isLast && `the ssh logins of ${grant.user} and all that they have started, as those need a lease here`,
        `any ${processes.length ? "other " : ""}process that still uses it`,
    ];
}

/**
 * @param {Context} context
 * @param {import("./types.js").Grant} grant
 */
export function leaseButtons(context, grant) {
    const { status } = context;
    const isDrained = status.gres.some(gres => gres.outage?.state === "drained" && gres.holders.some(holder => holder.grant === grant.id));
    return grant.state === "ending" ? [] : [
        grant.end !== null && !isDrained && extendButton(context, grant, grant.end),
        endButton(context, grant, { verb: "Release", noun: grant.kind === "submit" ? "run" : "lease", ends: () => workOf(status, grant) }),
    ];
}

/**
 * @param {Context} context
 * @param {import("./types.js").Booking} booking
 */
export const bookingButtons = (context, booking) => [
    extendButton(context, booking, booking.end),
    endButton(context, booking, {
        verb: "Cancel",
        noun: "booking",
        onlyWaiting: true,
        ends: () => [`the booking of ${booking.request} from ${moment(booking.begin)} to ${moment(booking.end)}`],
    }),
];

/**
 * @param {Context} context
 * @param {Owned & {request: string, time_limit: number?, held_by: string?}} waiter Its id may be an array's range.
 * @param {{isRun: boolean, waiting: number, held: number}} counts
 */
export function waiterButtons(context, waiter, { isRun, waiting, held }) {
    const isArray = waiter.id.includes("-"), isHeldByRoot = waiter.held_by === "root";
    /** @type {(text: string, verb: string) => HTMLElement | false} */
    const move = (text, verb) => {
        const element = offer(context, waiter, text, asRoot => act({ words: [verb, "--", waiter.id], asRoot: asRoot || isHeldByRoot }));
        // One takes the other's place, and keeps the focus.
        if (element && !(waiting && held))
            element.dataset.key = "hold";
        return element;
    };
    return [
        isRun && waiting > 0 && move("Hold", "hold"),
        isRun && held > 0 && (context.isAdmin || !isHeldByRoot) && move("Unhold", "unhold"),
        waiter.time_limit !== null && !isArray && extendButton(context, waiter),
        endButton(context, waiter, {
            verb: "Cancel",
            noun: isArray ? "what waits of" : isRun ? "run" : "request",
            onlyWaiting: true,
            ends: () => [
                `${isArray ? `${counted(waiting + held, "waiting run")}, each` : "the wait"} for ${waiter.request || "its reservation"}`,
                waiter.command && `${isArray ? "the next one's" : "its"} command: ${waiter.command}`,
                isRun && FOLLOWERS,
            ],
        }),
    ];
}

/**
 * @param {Context} context
 * @param {import("./types.js").Run} run
 */
export function runButtons(context, run) {
    const grant = context.status.grants.find(({ id }) => id === run.id), held = Number(run.state === "held");
    if (run.state === "running")
        return grant ? leaseButtons(context, grant) : [];
    if (run.end === null)
        return waiterButtons(context, run, { isRun: true, waiting: 1 - held, held });
    return [run.can_retry && !run.retried_as &&
        offer(context, run, "Retry", () => act({ words: ["retry", "--", run.id], outcome: id => `${run.id} runs again as ${id}.` }))];
}

/**
 * @param {Context} context
 * @param {string} array
 */
export const retryArrayButton = (context, array) => button(`Retry the failed runs of ${array}`, () => act({
    words: ["retry", "--failed", "--", array],
    outcome: ids => `Submitted ${counted(ids.split("\n").filter(Boolean).length, "run")} again.`,
}), { disabled: !context.isLive });
