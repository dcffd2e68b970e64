// An admin's buttons that take a GRES or the node out of service, and put it back.
import { act, field, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { gresName, timeOfInput, zone } from "./format.js";
import { button } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */

const reasonField = () => field("Reason", h("input", { name: "reason", required: true }), "Everyone sees it.");

/**
 * @param {Context} context
 * @param {import("./types.js").Gres} gres
 */
export function drainButton({ status, isAdmin, isLive }, gres) {
    const address = `${gres.name}:${gres.index}`, name = gresName(gres), isDrained = gres.outage?.state === "drained";
    const resume = () => act({ words: ["resume", "--", address], asRoot: true });
    const drain = () => openForm({
        title: `Drain ${name}`,
        verb: "Drain",
        body: [h("p", {}, "Nobody gets it until it is resumed. Whoever has it now keeps it. A booking that no longer fits is told so."), reasonField()],
        command: value => ({ words: ["drain", `--reason=${value("reason")}`, "--", address], asRoot: true }),
    });
    // Slurm picks the GRES itself, so it alone can drain one. Shards go with their GPU.
    if (!isAdmin || status.source === "slurm" || gres.index === null || ["shard", "mps"].includes(gres.name))
        return null;
    const element = button(isDrained ? "Resume" : "Drain", isDrained ? resume : drain, { of: name, disabled: !isLive });
    element.dataset.key = "service";
    return element;
}

/** @param {Context} context */
export function maintenanceButton({ status, isAdmin, hasLeases, isLive }) {
    const yielding = status.grants.filter(grant => grant.yields).map(grant => `${grant.id} of ${grant.user}`);
    const plan = () => openForm({
        title: "Plan a maintenance",
        verb: "Drain the node",
        body: [
            h("p", {}, "No lease starts that would not be over by its begin. Leases run on, and the queue is kept. " +
                "Bookings after its begin wait until it is ended."),
            yielding.length > 0 && h("p", {}, `These runs give way, and wait again: ${yielding.join(", ")}.`),
            field("From", h("input", { name: "begin", type: "datetime-local" }), `In ${zone}. Empty for now.`),
            reasonField(),
        ],
        command: value => ({
            words: ["drain", "--all", `--reason=${value("reason")}`, ...value("begin") ? [`--at=@${timeOfInput(value("begin"))}`] : []],
            asRoot: true,
        }),
    });
    const end = () => act({ words: ["resume", "--all"], asRoot: true });
    return isAdmin && hasLeases &&
        button(status.maintenance ? "End the maintenance" : "Plan a maintenance", status.maintenance ? end : plan, { kind: "secondary", disabled: !isLive });
}
