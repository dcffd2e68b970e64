/* gres report */
#include "launcher/broker/report.h"
#include "launcher/cli/cli.h"
#include "launcher/cli/moment.h"
#include "launcher/show/json.h"
#include "launcher/show/screen.h"

#define DEFAULT_PERIOD (INT64_C(30) * 24 * 3600)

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
    json_put(object, "journal_start", json_amount(report->journal_start));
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
                    "last journal entry before it.");
    if (report->unknown)
        screen_line(&screen, YELLOW, "Left out: %s whose end the journal does not have.",
                    counted(pool, report->unknown, "grant"));
    if (report->journal_start > report->since)
        screen_line(&screen, DIM, "The journal starts at %s; grants that ended before are missing.",
                    moment_format(pool, report->journal_start));
    screen_print(&screen);
}

static struct call read_period(struct cli *cli)
{
    int64_t now = time(NULL), since = INT64_MIN, until = now;

    for (int option; (option = cli_option(cli)) != -1;)
        if (moment_parse(optarg, now, option == 'S' ? &since : &until, &cli->error) < 0)
            cli_usage(cli, "%s", cli->error.text);
    cli_expect_arguments(cli, 0, 0);
    if (since == INT64_MIN)
        since = min_of(until, now) - DEFAULT_PERIOD;
    if (since > min_of(until, now) || until <= 0)
        cli_usage(cli,
                  "the period is empty: --since must be before --until, and not in the future");
    /* Without an end gresd takes its own "now", which no grant has started after. */
    return (struct call){.since = since, .until = until < now ? until : 0};
}

static int run_report(struct cli *cli)
{
    struct call call = read_period(cli);
    struct report report;
    struct record rows;
    struct reply reply;

    if (cli_call(cli, "Report", &call, &reply, &rows) < 0 ||
        report_read(&rows, &report, &cli->error) < 0)
        return cli_fail(cli);
    if (cli->json)
        print_json(&report);
    else
        print_text(cli->pool, &report);
    return 0;
}

const struct command report_command = {
    .name = "report",
    .summary = "sum GPU-hours by user and type",
    .help = "Usage: gres report [--since TIME] [--until TIME] [--json]\n\n"
            "Sums the hours for which GPUs were held on this node, from the journal. You see your\n"
            "own, and root sees everyone's. A MIG slice counts as one GPU of its type, and shards\n"
            "as their part of a GPU.\n\n"
            "  -S, --since TIME   the start (default: 30 days before the end)\n"
            "  -U, --until TIME   the end (default: now)\n"
            "  --json             print JSON\n\n"
            "TIME is 2025-03-01 (its first minute), '2025-03-01 14:30', today, yesterday, now,\n"
            "a time ago such as 7d or 12h, or @SECONDS since the epoch.\n\n"
            "Example:\n"
            "  gres report --since 2025-03-01 --until 2025-04-01\n",
    .letters = "S:U:",
    .options = (const struct option[]){{"since", required_argument, NULL, 'S'},
                                       {"until", required_argument, NULL, 'U'},
                                       {0}},
    .reports = true,
    .run = run_report,
};
