// The fourth screen: the GPU-hours of a period.
import { explain, tell } from "./dialog.js";
import { h } from "./dom.js";
import { feed } from "./feeds.js";
import { DAY, inputTime, midnight, shortDay } from "./format.js";
import { gres } from "./gres.js";
import { columnsOf } from "./periods.js";
import { alert, button, card, empty, feedState, labelled, select, table } from "./widgets.js";

/** @typedef {import("./types.js").Context} Context */
/** @typedef {import("./types.js").Report} Report */
/** @typedef {import("./types.js").Hours} Hours */
/** @typedef {import("./periods.js").Period} Period */

/** The first and the last day, as an input of the type date has them. */
const chosen = { first: "", last: "", by: "" };

/** @param {number} hours */
const figure = hours => hours.toLocaleString("en", { minimumFractionDigits: 1, maximumFractionDigits: hours < 1 ? 2 : 1 });

/** @param {Period} period */
const reportWords = ({ since, until }) => ["report", `--since=@${since}`, `--until=@${until}`];

/**
 * The hours held as an outline, and those used as its filling.
 * @param {Hours} hours
 * @param {number} most
 */
const amount = (hours, most) => h("div", { class: "held", style: `--part: ${hours.gpu_hours / most};` },
    h("div", { class: "used", style: `--part: ${(hours.used_gpu_hours ?? 0) / (hours.gpu_hours || 1)};` }));

/**
 * @param {Context} context
 * @param {Period} period
 */
function chartCard(context, period) {
    const columns = columnsOf(period);
    /** @type {Report[]} */
    const sums = [];
    let failure = null;
    // One question at a time: the next is asked by the drawing that has the answer before it.
    for (const column of columns) {
        /** @type {import("./feeds.js").Question<Report>} */
        const question = { words: [...reportWords(column), "--by=type", "--json"], asRoot: context.isAdmin, once: true };
        const sum = feed(`column ${sums.length}`, question);
        failure = sum.error;
        if (!sum.data || !sum.isCurrent)
            break;
        sums.push(sum.data);
    }
    const most = Math.max(...sums.map(sum => sum.gpu_hours), 0.01), labelEvery = Math.ceil(columns.length / 5);
    const days = Math.round((columns[0].until - columns[0].since) / DAY);

    return card(`GPU-hours by ${days === 1 ? "day" : days === 7 ? "week" : `${days} days`}`,
        failure && alert("bad", "Cannot read the chart", failure.message),
        h("p", { class: "quiet scale-top" }, figure(most)),
        h("div", { class: "chart", "aria-busy": String(sums.length < columns.length) }, columns.map((column, i) => {
            const sum = sums.at(i), used = sum?.used_gpu_hours ?? null;
            const text = `${shortDay(column.since)}: ${sum ? `${figure(sum.gpu_hours)} held` : "loading"}${used === null ? "" : `, ${figure(used)} used`}`;
            return h("div", { class: "column", role: "img", "aria-label": text, title: text },
                sum?.gpu_hours ? amount(sum, most) : null,
                i % labelEvery === 0 && h("span", { class: "quiet" }, shortDay(column.since)));
        })),
        h("p", { class: "quiet" }, "The outline is the time held. The filling is the time used: held, times the load, where the driver tells it."));
}

/** @param {Report} report */
function totalsCard(report) {
    const rows = report.usage.toSorted((a, b) => b.gpu_hours - a.gpu_hours);
    const nameOf = (/** @type {typeof rows[0]} */ row) => row.user ?? row.group ?? row.type ?? "none";
    return card(`${figure(report.gpu_hours)} GPU-hours in all`, table(rows, nameOf, {
        [chosen.by[0].toUpperCase() + chosen.by.slice(1)]: nameOf,
        Grants: row => String(row.grants),
        Held: row => figure(row.gpu_hours),
        Used: row => row.used_gpu_hours !== null && figure(row.used_gpu_hours),
        Load: row => row.used_gpu_hours !== null && `${Math.round(100 * row.used_gpu_hours / row.measured_gpu_hours)}%`,
        Share: row => h("div", { class: "across", role: "img", "aria-label": `${Math.round(100 * row.gpu_hours / report.gpu_hours)}% of all` },
            amount(row, rows[0].gpu_hours)),
    }));
}

/**
 * @param {string[]} words
 * @param {boolean} asRoot
 */
async function download(words, asRoot) {
    try {
        const { output } = await gres([...words, "--csv"], { asRoot });
        const href = URL.createObjectURL(new Blob([output], { type: "text/csv" }));
        h("a", { href, download: `gpu-hours-${chosen.first}-to-${chosen.last}.csv` }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } catch (error) {
        tell("bad", "No CSV", explain(error));
    }
}

/** @param {Context} context */
export function usage(context) {
    const dateOf = (/** @type {number} */ daysLater) => inputTime(midnight(context.status.now, daysLater)).slice(0, 10);
    if (!chosen.by)
        Object.assign(chosen, { first: dateOf(-13), last: dateOf(0), by: context.isAdmin ? "user" : "type" });
    /** @type {(key: keyof typeof chosen) => (value: string) => void} */
    const choose = key => value => {
        chosen[key] = value;
        context.redraw();
    };
    /** @param {"first" | "last"} key */
    const dateInput = key => h("input", {
        name: key, type: "date", min: "2000-01-01", max: "2999-12-31", value: chosen[key], onchange: event => choose(key)(event.target.value),
    });
    const [since, last] = [chosen.first, chosen.last].map(date => date >= "2000" ? new Date(`${date}T00:00`).getTime() / 1000 : NaN);
    const period = { since, until: Math.min(midnight(last, 1), midnight(context.status.now, 1)) };
    const words = [...reportWords(period), `--by=${chosen.by}`];
    /** @type {import("./feeds.js").Question<Report>} */
    const question = { words: [...words, "--json"], asRoot: context.isAdmin, once: true };
    const report = since < period.until ? feed("report", question) : null;

    return [
        h("div", { class: "bar" }, h("h2", {}, context.isAdmin ? "Everyone's usage" : "Your usage"),
            labelled("From", dateInput("first")), labelled("To", dateInput("last")),
            labelled("By", select("by", { user: "user", group: "group", type: "type" }, chosen.by, choose("by"))),
            h("div", { class: "end" }, button("Download CSV", () => download(words, context.isAdmin), { kind: "secondary", disabled: !report }))),
        report ? feedState(report, "the usage")
            : alert("warning", "No period", "Give a first day that is not in the future, and a last day that is not before it."),
        report?.data && !report.error && (report.data.gpu_hours
            ? [chartCard(context, period), totalsCard(report.data)]
            : card("No usage", empty("No GPU was held in this period."))),
    ];
}
