/* gres report */
#include <stdio.h>

#include "launcher/cli/period.h"
#include "launcher/show/csv.h"
#include "launcher/show/json.h"
#include "launcher/show/screen.h"
#include "launcher/state/gpu_hours.h"
#include "launcher/util/moment.h"

static double hours(int64_t milliseconds)
{
    return (double)milliseconds / 3600e3;
}

static struct total grand_total(const struct report *report)
{
    struct total sum = {0};

    EACH (total, report->totals, report->n_totals) {
        sum.milliseconds += total->milliseconds;
        sum.estimated += total->estimated;
    }
    return sum;
}

static void print_json(const struct report *report)
{
    json_t *object = json_object(), *usage = json_array();

    EACH (total, report->totals, report->n_totals) {
        json_t *row = json_object();
        json_put(row, "user", json_text(total->user));
        json_put(row, "type", json_text(total->type));
        json_put(row, "grants", json_integer(total->grants));
        json_put(row, "gpu_hours", json_real(hours(total->milliseconds)));
        json_put(row, "estimated_gpu_hours", json_real(hours(total->estimated)));
        json_push(usage, row);
    }
    json_put(object, "since", json_integer(report->since));
    json_put(object, "until", json_integer(report->until));
    json_put(object, "journal_start", json_amount(report->begins));
    json_put(object, "usage", usage);
    json_put(object, "gpu_hours", json_real(hours(grand_total(report).milliseconds)));
    json_put(object, "uncounted_grants", json_integer(report->unknown));
    json_print(object);
}

static void add_totals(struct screen *screen, const struct report *report)
{
    struct table table = {.headings = {"USER", "TYPE", ">GRANTS", ">GPU-HOURS", ">ESTIMATED"}};
    struct pool *pool = screen->text.pool;

    EACH (total, report->totals, report->n_totals) {
        struct cell *cell = table_add_row(pool, &table);
        cell++->text = total->user;
        cell++->text = total->type;
        cell++->text = pool_printf(pool, "%d", total->grants);
        cell++->text = pool_printf(pool, "%.2f", hours(total->milliseconds));
        cell->text = total->estimated ? pool_printf(pool, "%.2f", hours(total->estimated)) : NULL;
    }
    if (report->n_totals > 1) {
        struct cell *cells = table_add_row(pool, &table);
        cells[0] = (struct cell){"Total", BOLD};
        cells[3] =
            (struct cell){pool_printf(pool, "%.2f", hours(grand_total(report).milliseconds)), BOLD};
    }
    screen_add_table(screen, &table);
}

static void print_text(struct pool *pool, const struct report *report)
{
    struct screen screen = screen_open(pool);

    screen_line(&screen, BOLD, "%s from %s to %s", geteuid() == 0 ? "GPU time" : "Your GPU time",
                moment_format(pool, report->since), moment_format(pool, report->until));
    screen_end_line(&screen);
    add_totals(&screen, report);
    if (!report->n_totals)
        screen_line(&screen, PLAIN, "No GPU was held.");
    if (grand_total(report).estimated)
        screen_line(&screen, YELLOW,
                    "Estimated: grants that a reboot cut off count until the "
                    "node was last seen up.");
    if (report->unknown)
        screen_line(&screen, YELLOW, "Left out: %s whose end is not on record.",
                    counted(pool, report->unknown, "grant"));
    period_note_beginning(&screen, report->since, report->begins);
    screen_print(&screen);
}

static void print_csv(struct pool *pool, const struct report *report)
{
    struct text csv = {.pool = pool};

    CSV_ROW(&csv, "user", "type", "grants", "gpu_hours", "estimated_gpu_hours");
    EACH (total, report->totals, report->n_totals)
        CSV_ROW(&csv, total->user, total->type, pool_printf(pool, "%d", total->grants),
                pool_printf(pool, "%.4f", hours(total->milliseconds)),
                pool_printf(pool, "%.4f", hours(total->estimated)));
    (void)fputs(text_get(&csv), stdout);
    period_warn_of_beginning(pool, report->since, report->begins);
}

static int run_report(struct cli *cli)
{
    struct period period = {.default_days = 30};
    struct report report;
    struct record rows;
    struct reply reply;

    (void)period_option(cli, &period);
    struct call call = period_call(cli, &period);
    if (cli_call(cli, "Report", &call, &reply, &rows) < 0 ||
        report_read(&rows, &report, &cli->error) < 0)
        return cli_fail(cli);
    if (cli->json)
        print_json(&report);
    else if (period.csv)
        print_csv(cli->pool, &report);
    else
        print_text(cli->pool, &report);
    return 0;
}

const struct command report_command = {
    .name = "report",
    .summary = "sum GPU-hours by user and type",
    .help = "Usage: gres report [--since TIME] [--until TIME] [--csv | --json]\n\n"
            "Sums the hours for which GPUs were held on this node. You see your own, and root\n"
            "sees everyone's. A MIG slice counts as one GPU of its type, and shards and\n"
            "shares as their part of a GPU.\n\n"
            "  -S, --since TIME   the start (default: 30 days before the end)\n" PERIOD_HELP
            "Example:\n"
            "  gres report --since 2025-03-01 --until 2025-04-01\n",
    .letters = PERIOD_LETTERS,
    .options = (const struct option[]){PERIOD_OPTIONS, {0}},
    .reports = true,
    .run = run_report,
};
