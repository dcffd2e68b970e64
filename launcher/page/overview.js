// The first screen: who has each GRES, and who waits.
import { bookingButtons, leaseButtons, waiterButtons } from "./actions.js";
import { h } from "./dom.js";
import { counted, duration, gresName, holdings, moment, size, timeLeft } from "./format.js";
import { openBook, openReserve } from "./reserve.js";
import { drainButton, maintenanceButton } from "./service.js";
import { button, card, empty, gauge, label, table, userName } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */
/** @typedef {import("./types.js").Gres} Gres */

const HOLDERS_SHOWN = 6;
const BOOKINGS_SHOWN = 5;
/** @type {Record<string, string>} */
const SCHEDULERS = { slurm: "Slurm", pbs: "OpenPBS", torque: "Torque" };

/** @param {Gres} gres */
const isFree = gres => gres.free > 0 && gres.state !== "open";

/**
 * @param {Context} context
 * @param {Gres} gres
 */
function holderList(context, gres) {
    const more = gres.holders.length - HOLDERS_SHOWN;
    return h("ul", { class: "holders" },
        gres.holders.slice(0, HOLDERS_SHOWN).map(holder => {
            const grant = context.status.grants.find(({ id }) => id === holder.grant);
            const share = grant?.gres.find(({ name, index }) => name === gres.name && index === gres.index)?.share;
            const part = holder.count > 1 ? `× ${holder.count}` : share ? size(share) : null;
            return h("li", { "data-key": holder.grant },
                h("strong", {}, userName(context, grant ?? holder)), " ",
                h("span", { class: "quiet" }, [grant?.kind === "job" ? `job ${grant.name}` : grant?.name, part].filter(Boolean).join(", ")), " ",
                grant && h("span", { class: "left" }, timeLeft(grant)),
                grant?.note && h("p", { class: "quiet" }, grant.note));
        }),
        more > 0 && h("li", { class: "quiet" }, `and ${more} more`));
}

/**
 * @param {Context} context
 * @param {Gres} gres
 */
function gresCard(context, gres) {
    const { load, memory_used: used, memory_total: total } = gres;
    const room = gres.state === "shared" ? gres.gpu_memory?.largest_share : null;
    return h("li", { class: "card gres", "data-key": `${gresName(gres)} ${gres.type}` },
        h("header", {},
            h("h3", {}, gresName(gres)),
            h("span", { class: "quiet" }, gres.type),
            label(gres.outage || gres.state === "open" ? "bad" : isFree(gres) ? "good" : "busy", gres.state)),
        holderList(context, gres),
        gres.state.startsWith("as ") && h("p", { class: "quiet" }, "The same GPU is held in another form."),
        room ? h("p", { class: "quiet" }, `A share of ${size(room)} still fits.`) : null,
        [gres.outage?.reason, gres.warning, gres.state === "open" && "In use without a grant."]
            .map(trouble => trouble && h("p", { class: "trouble" }, trouble)),
        load !== null && gauge("Load", load, 100, `${load}%`),
        used !== null && total !== null &&
            gauge("Memory", used, total, `${(used / 2 ** 30).toFixed(1)} of ${Math.round(total / 2 ** 30)} GiB`),
        drainButton(context, gres));
}

/** @param {Context} context */
function grantsCard(context) {
    const { grants } = context.status;
    return card(context.hasLeases ? "Leases" : "Jobs", !grants.length
        ? empty(context.hasLeases ? "Nobody holds a lease." : "No job to show on this node.")
        : table(grants, grant => grant.id, {
            Id: grant => grant.kind === "submit" && grant.uid === context.uid ? h("a", { href: `#/runs/${grant.id}` }, grant.id) : grant.name,
            User: grant => userName(context, grant),
            Has: holdings,
            Time: timeLeft,
            Idle: grant => grant.idle !== null && duration(grant.idle),
            Command: grant => grant.command && h("code", {}, grant.command),
            Note: grant => grant.note,
            Actions: grant => leaseButtons(context, grant),
        }));
}

/** @param {Context} context */
function queueCard(context) {
    const { queue, queue_length: length, arrays, now } = context.status;
    const rows = queue.map(waiter => {
        const { waiting, held } = arrays.find(({ name }) => name === waiter.array) ?? { waiting: Number(!waiter.held_by), held: Number(!!waiter.held_by) };
        return { ...waiter, id: waiter.array ?? waiter.id, counts: { isRun: waiter.kind === "submit", waiting, held } };
    });
    const more = rows.reduce((rest, { counts }) => rest - counts.waiting - counts.held, length);
    return card("Queue", !length ? empty("Nobody waits.") : table(rows, row => row.id, {
        Place: row => String(row.place),
        Id: row => [h("span", { class: "id" }, row.id), row.array && h("div", { class: "quiet" }, counted(row.counts.waiting + row.counts.held, "run"))],
        User: row => userName(context, row),
        Request: row => [row.request, row.reservation && ` in ${row.reservation}`],
        Waited: row => duration(now - row.since),
        "Waits for": row => [
            row.held_by && [label("warning", "held"), " "],
            row.waits_for ?? "its turn",
            row.estimate !== null && row.estimate > now && `; expected within ${duration(row.estimate - now)}`,
        ],
        Note: row => row.note,
        Actions: row => waiterButtons(context, row, row.counts),
    }), more > 0 && h("p", { class: "quiet" }, `And ${more.toLocaleString("en")} more.`));
}

/** @param {Context} context */
function bookingsCard(context) {
    const shown = context.status.bookings.filter((booking, i) => i < BOOKINGS_SHOWN || booking.warning && booking.uid === context.uid);
    return shown.length > 0 && card("Next bookings", table(shown, booking => booking.id, {
        Id: booking => booking.id,
        User: booking => userName(context, booking),
        Request: booking => booking.request,
        Begins: booking => moment(booking.begin),
        For: booking => duration(booking.end - booking.begin),
        Note: booking => [booking.note, booking.warning && h("p", { class: "trouble" }, `It ${booking.warning}`)],
        Actions: booking => bookingButtons(context, booking),
    }), h("p", {}, h("a", { href: "#/calendar" }, "See the calendar")));
}

/** @param {Context} context */
function troubleCards({ status }) {
    const outages = status.gres.filter(gres => gres.outage), strays = status.strays ?? [];
    return [
        outages.length > 0 && card("Out of service", table(outages, gresName, {
            GRES: gresName,
            State: gres => gres.state,
            For: gres => gres.outage?.since ? duration(status.now - gres.outage.since) : null,
            Reason: gres => gres.outage?.reason,
        })),
        strays.length > 0 && card("Open without a grant", table(strays, process => String(process.pid), {
            Process: process => String(process.pid),
            User: process => process.user,
            Command: process => h("code", {}, process.command),
            Files: process => process.files?.join(" "),
        })),
    ];
}

/** @param {Context} context */
export function overview(context) {
    const { status, hasLeases, isLive } = context;
    const gpus = status.gres.filter(gres => gres.name === "gpu");
    const summary = [
        `${gpus.filter(isFree).length} of ${counted(gpus.length, "GPU")} free`,
        hasLeases ? `${status.queue_length.toLocaleString("en")} waiting` : `${SCHEDULERS[status.source]} hands them out`,
    ];
    return [
        h("div", { class: "bar" },
            h("h2", {}, status.node),
            gpus.length > 0 && h("p", {}, summary.join(" · ")),
            h("div", { class: "bar end" },
                hasLeases && status.gres.length > 0 && [
                    button("Reserve now", () => openReserve(context), { kind: "primary", disabled: !isLive }),
                    button("Book", () => openBook(context), { kind: "secondary", disabled: !isLive }),
                ],
                maintenanceButton(context))),
        status.gres.length
            ? h("ul", { class: "grid" }, status.gres.map(gres => gresCard(context, gres)))
            : card("No GPU", empty("This node has no GPU, and no other GRES. An admin can run gres check to see why.")),
        hasLeases && queueCard(context),
        grantsCard(context),
        ...troubleCards(context),
        bookingsCard(context),
    ];
}
