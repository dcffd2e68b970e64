// The frame of the page: which screen shows, who is looking, and what is wrong with the node.
import { calendar } from "./calendar.js";
import { h, updateChildren } from "./dom.js";
import { dropUnwanted, events, feed, renewAll } from "./feeds.js";
import { moment } from "./format.js";
import { followLog } from "./log.js";
import { overview } from "./overview.js";
import { runs } from "./runs.js";
import { followTheme } from "./theme.js";
import { usage } from "./usage.js";
import { alert, button, empty } from "./widgets.js";

/** @typedef {import("./types.js").Status} Status */

const SCREENS = [
    { path: "", title: "Now", draw: overview },
    { path: "calendar", title: "Calendar", draw: calendar, needsLeases: true },
    { path: "runs", title: "Runs", draw: runs, needsLeases: true },
    { path: "usage", title: "Usage", draw: usage },
];

followTheme();
const superuser = cockpit.dbus(null, { bus: "internal" }).proxy("cockpit.Superuser", "/superuser");
const [{ id: uid }] = await Promise.all([cockpit.user(), new Promise(resolve => superuser.wait(resolve))]);

/** @param {Status} status */
const nodeAlerts = status => [
    status.gresd_problem && alert("bad", "gresd does not answer",
        `Holders and the queue are as it left them. Loads are not known, and nothing can be changed.\n${status.gresd_problem}`),
    status.driver_problem && alert("bad", "The GPU driver has a problem", `Loads and memory may be missing: ${status.driver_problem}.`),
    status.problem && alert("bad", "The node's configuration has a problem", status.problem),
    status.calendar_problem && alert("bad", "No lease starts", status.calendar_problem),
    !status.enforcing && alert("warning", "Logins are not confined", "The node is in audit mode, or root has not run gres setup yet."),
    status.maintenance && alert("warning", `Maintenance ${status.maintenance.begin > status.now ? "from" : "since"} ${moment(status.maintenance.begin)}`,
        `${status.maintenance.reason}\nNo lease starts unless it is over before that.`),
];

/** @param {{data: Status?, error: import("./gres.js").Failure?, isStalled: boolean}} answer */
function connectionAlert({ data, error, isStalled }) {
    const age = data ? `What is shown is as of ${moment(data.now)}. ` : "";
    if (error?.isDisconnected)
        return alert("bad", "The connection is lost", age, button("Reconnect", () => parent.location.reload()));
    if (error)
        return alert("bad", "Cannot read the node's state", age, error.message);
    return isStalled && alert("warning", "The node does not answer", age, "Still waiting.");
}

function redraw() {
    const isAdmin = uid === 0 || !["none", "init", undefined].includes(superuser.Current);
    /** @type {import("./feeds.js").Question<Status>} */
    const question = { words: ["status", "--json", "--brief"], asRoot: isAdmin };
    const answer = feed("status", question), status = answer.data;
    const hasLeases = status?.source === "local", isCurrent = !answer.error && !answer.isStalled;
    const [, path = "", id = ""] = location.hash.split("/");
    const screens = SCREENS.filter(({ needsLeases }) => hasLeases || !needsLeases);
    const screen = screens.find(other => other.path === path) ?? screens[0];

    const page = h("div", {},
        h("header", { class: "top" }, h("h1", {}, "GPUs"),
            status && h("nav", { "aria-label": "Screens of the GPUs" }, screens.map(other =>
                h("a", { href: `#/${other.path}`, "data-key": other.title, "aria-current": other === screen && "page" }, other.title)))),
        h("main", {},
            h("div", { class: "stack alerts", "aria-live": "polite" }, connectionAlert(answer), status && nodeAlerts(status)),
            h("div", { class: "stack", "data-key": `${screen.title} ${id}` }, status
                ? screen.draw({ status, uid, isAdmin, hasLeases, isLive: isCurrent && !status.gresd_problem, redraw }, id)
                : isCurrent && empty("Loading…"))));
    updateChildren(/** @type {HTMLElement} */ (document.getElementById("page")), page);
    dropUnwanted();
    followLog();
}

events.addEventListener("answer", redraw);
superuser.addEventListener("changed", redraw);
addEventListener("hashchange", redraw);
cockpit.addEventListener("visibilitychange", () => cockpit.hidden || renewAll());
// An answer that never comes sends no event.
setInterval(() => cockpit.hidden || redraw(), 10_000);
redraw();
