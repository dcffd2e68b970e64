/* gres report */
#include <stdio.h>

#include "launcher/cli/period.h"
#include "launcher/cli/report_groups.h"
#include "launcher/show/csv.h"
#include "launcher/show/json.h"
#include "launcher/show/screen.h"
#include "launcher/state/gpu_hours.h"
#include "launcher/util/moment.h"

enum { OPTION_BY = OPTION_AFTER_PERIOD };
enum grouping { BY_USER, BY_GROUP, BY_TYPE, BY_USER_AND_TYPE };

struct sheet {
    struct report report;
    struct total sum; /* in which a user of several groups counts once */
    const char *who;  /* what the rows' `user` is; NULL if they have none */
    bool has_types;
};

static double hours(int64_t milliseconds)
{
    return (double)milliseconds / 3600e3;
}

static void put_hours(json_t *object, const struct total *total)
{
    json_put(object, "gpu_hours", json_real(hours(total->milliseconds)));
    json_put(object, "estimated_gpu_hours", json_real(hours(total->estimated)));
    json_put(object, "yielding_gpu_hours", json_real(hours(total->yielding)));
    json_put(object, "measured_gpu_hours", json_real(hours(total->measured)));
    json_put(object, "used_gpu_hours",
             total->measured ? json_real(hours(total->used)) : json_null());
}

static void print_json(const struct sheet *sheet)
{
    const struct report *report = &sheet->report;
    json_t *object = json_object(), *usage = json_array();

    EACH (total, report->totals, report->n_totals) {
        json_t *row = json_object();
        if (sheet->who)
            json_put(row, sheet->who, json_text(total->user));
        if (sheet->has_types)
            json_put(row, "type", json_text(total->type));
        json_put(row, "grants", json_integer(total->grants));
        put_hours(row, total);
        json_push(usage, row);
    }
    json_put(object, "since", json_integer(report->since));
    json_put(object, "until", json_integer(report->until));
    json_put(object, "journal_start", json_amount(report->begins));
    json_put(object, "usage", usage);
    put_hours(object, &sheet->sum);
    json_put(object, "uncounted_grants", json_integer(report->unknown));
    json_print(object);
}

static struct cell hours_cell(struct pool *pool, bool is_shown, int64_t milliseconds,
                              enum tint tint)
{
    return (struct cell){is_shown ? pool_printf(pool, "%.2f", hours(milliseconds)) : NULL, tint};
}

static void fill_hours(struct pool *pool, const struct total *total, enum tint tint,
                       struct cell *cell)
{
    *cell++ = hours_cell(pool, true, total->milliseconds, tint);
    *cell++ = hours_cell(pool, total->measured, total->used, tint);
    *cell++ = (struct cell){
        total->measured
            ? pool_printf(pool, "%.0f%%", 100 * (double)total->used / (double)total->measured)
            : NULL,
        tint};
    *cell++ = hours_cell(pool, total->yielding, total->yielding, tint);
    *cell = hours_cell(pool, total->estimated, total->estimated, tint);
}

static void add_totals(struct screen *screen, const struct sheet *sheet)
{
    struct table table = {.headings = {streq(sheet->who, "group") ? "GROUP" : "USER", "TYPE",
                                       ">GRANTS", ">GPU-HOURS", ">USED", ">LOAD", ">YIELDING",
                                       ">ESTIMATED"}};
    struct pool *pool = screen->text.pool;

    EACH (total, sheet->report.totals, sheet->report.n_totals) {
        struct cell *cell = table_add_row(pool, &table);
        cell++->text = total->user;
        cell++->text = total->type;
        cell++->text = pool_printf(pool, "%d", total->grants);
        fill_hours(pool, total, PLAIN, cell);
    }
    if (sheet->report.n_totals > 1) {
        struct cell *cells = table_add_row(pool, &table);
        cells[!sheet->who] = (struct cell){"Total", BOLD};
        fill_hours(pool, &sheet->sum, BOLD, cells + 3);
    }
    screen_add_table(screen, &table);
}

static void print_text(struct pool *pool, const struct sheet *sheet)
{
    const struct report *report = &sheet->report;
    const struct total *sum = &sheet->sum;
    struct screen screen = screen_open(pool);

    screen_line(&screen, BOLD, "%s from %s to %s", geteuid() == 0 ? "GPU time" : "Your GPU time",
                moment_format(pool, report->since), moment_format(pool, report->until));
    screen_end_line(&screen);
    add_totals(&screen, sheet);
    if (!report->n_totals)
        screen_line(&screen, PLAIN, "No GPU was held.");
    if (sum->measured && hours(sum->milliseconds - sum->measured) >= 0.005)
        screen_line(&screen, DIM, "USED leaves out %.2f GPU-hours whose load is not known.",
                    hours(sum->milliseconds - sum->measured));
    if (sum->estimated)
        screen_line(&screen, YELLOW,
                    "Estimated: grants that a reboot cut off count until the "
                    "node was last seen up.");
    if (report->unknown)
        screen_line(&screen, YELLOW, "Left out: %s whose end is not on record.",
                    counted(pool, report->unknown, "grant"));
    period_note_beginning(&screen, report->since, report->begins);
    screen_print(&screen);
}

static void add_csv_row(struct text *csv, const struct sheet *sheet, const char *who,
                        const char *type, const char **figures, size_t count)
{
    struct strv cells = {0};

    if (sheet->who)
        strv_add(csv->pool, &cells, who);
    if (sheet->has_types)
        strv_add(csv->pool, &cells, type);
    EACH (figure, figures, count)
        strv_add(csv->pool, &cells, *figure);
    csv_add_row(csv, cells.at, cells.n);
}

static void print_csv(struct pool *pool, const struct sheet *sheet)
{
    const char *headings[] = {"grants",
                              "gpu_hours",
                              "estimated_gpu_hours",
                              "yielding_gpu_hours",
                              "measured_gpu_hours",
                              "used_gpu_hours"};
    struct text csv = {.pool = pool};

    add_csv_row(&csv, sheet, sheet->who, "type", headings, ARRAY_SIZE(headings));
    EACH (total, sheet->report.totals, sheet->report.n_totals) {
        const char *figures[] = {pool_printf(pool, "%d", total->grants),
                                 pool_printf(pool, "%.4f", hours(total->milliseconds)),
                                 pool_printf(pool, "%.4f", hours(total->estimated)),
                                 pool_printf(pool, "%.4f", hours(total->yielding)),
                                 pool_printf(pool, "%.4f", hours(total->measured)),
                                 total->measured ? pool_printf(pool, "%.4f", hours(total->used))
                                                 : ""};
        add_csv_row(&csv, sheet, total->user, total->type, figures, ARRAY_SIZE(figures));
    }
    (void)fputs(text_get(&csv), stdout);
    period_warn_of_beginning(pool, sheet->report.since, sheet->report.begins);
}

static int run_report(struct cli *cli)
{
    static const char *const groupings[] = {"user", "group", "type", NULL};
    struct period period = {.default_days = 30};
    int by = BY_USER_AND_TYPE;
    struct record rows;
    struct reply reply;

    while (period_option(cli, &period) == OPTION_BY)
        if ((by = word_index(groupings, optarg)) < 0)
            cli_usage(cli, "--by takes user, group or type, not '%.60s'", optarg);
    struct sheet sheet = {.who = by == BY_TYPE ? NULL : groupings[by == BY_GROUP],
                          .has_types = by >= BY_TYPE};
    struct call call = period_call(cli, &period);
    call.sums_users = !sheet.who;
    call.sums_types = !sheet.has_types;
    if (cli_call(cli, "Report", &call, &reply, &rows) < 0 ||
        report_read(&rows, &sheet.report, &cli->error) < 0)
        return cli_fail(cli);
    EACH (total, sheet.report.totals, sheet.report.n_totals)
        total_add(&sheet.sum, total);
    if (by == BY_GROUP)
        sheet.report = report_by_group(cli->pool, &sheet.report);
    if (cli->json)
        print_json(&sheet);
    else if (period.csv)
        print_csv(cli->pool, &sheet);
    else
        print_text(cli->pool, &sheet);
    return 0;
}

const struct command report_command = {
    .name = "report",
    .summary = "sum GPU-hours, held and used, by user, group or type",
    .help = "Usage: gres report [--month MONTH | --since TIME --until TIME] [--by WHAT] [--csv | "
            "--json]\n\n"
            "Sums the hours for which GPUs were held on this node. You see your own, and root\n"
            "sees everyone's. A MIG slice counts as one GPU of its type, and shards and\n"
            "shares as their part of a GPU. USED is those hours times the mean load, where the\n"
            "driver tells it. YIELDING is the part of runs that yield.\n\n"
            "  --by WHAT          user, group or type (default: by user and type)\n"
            "  -S, --since TIME   the start (default: 30 days before the end)\n" PERIOD_HELP
            "Example:\n"
            "  sudo gres report --month=last --by=group\n",
    .letters = PERIOD_LETTERS,
    .options =
        (const struct option[]){PERIOD_OPTIONS, {"by", required_argument, NULL, OPTION_BY}, {0}},
    .reports = true,
    .run = run_report,
};
