/* gres show */
#include "launcher/cli/show.h"

#include "launcher/calendar/calendar.h"
#include "launcher/cli/launch.h"
#include "launcher/cli/runs.h"
#include "launcher/show/log_tail.h"
#include "launcher/state/all_records.h"
#include "launcher/state/lasting.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define USUAL_RECENT 10

enum { OPTION_RECENT = OPTION_FIRST };

/* Once one log has hung, no other is tried. */
static json_t *describe_tail(const struct run *run, bool *skips_logs)
{
    FATAL_POOL(pool);
    struct strv lines;

    if (*skips_logs || !run->start || !run_went_wrong(run))
        return json_null();
    int r = log_tail_read(&pool, run_log(&pool, run), run->ticket.uid, &lines, &(struct error){0});
    *skips_logs = r == -ETIMEDOUT;
    return r < 0 ? json_null() : json_texts(&lines);
}

static json_t *describe_run(struct pool *pool, const struct run *run, bool *skips_logs)
{
    const struct ticket *ticket = &run->ticket;
    json_t *object = json_object();

    json_put(object, "id", json_text(ticket->id));
    json_put(object, "user", json_text(ticket->user));
    json_put(object, "uid", json_integer(ticket->uid));
    json_put(object, "state", json_text(run_state_names[run_state_of(run)]));
    json_put(object, "held_by",
             json_text(run_state_of(run) == RUN_HELD ? held_names[ticket->held] : NULL));
    json_put(object, "command", json_text(run->command));
    json_put(object, "directory", json_text(run->directory));
    json_put(object, "log", json_text(run_log(pool, run)));
    json_put(object, "request", json_text(request_describe(pool, &ticket->request)));
    json_put(object, "time_limit", json_amount(ticket->request.time));
    json_put(object, "note", json_text(ticket->request.note));
    json_put(object, "gres", json_text(run->gres));
    json_put(object, "array", json_text(ticket->array));
    json_put(object, "index", ticket->array ? json_integer(run->index) : json_null());
    json_put(object, "after", json_text(ticket->after));
    json_put(object, "after_any", json_text(ticket->after_any));
    json_put(object, "reservation", json_text(ticket->within));
    json_put(object, "waits_for",
             json_text(!run->start && !run->end ? or_else(ticket->waits_for, "its turn") : NULL));
    json_put(object, "submitted", json_amount(ticket->since));
    json_put(object, "start", json_amount(run->start));
    json_put(object, "end", json_amount(run->end));
    json_put(object, "status", run->has_status ? json_integer(run->status) : json_null());
    json_put(object, "reason", json_text(run->reason));
    json_put(object, "peak_memory", json_amount(run->use.peak_memory));
    json_put(object, "peak_gpu_memory", json_amount(run->use.peak_gpu_memory));
    json_put(object, "mean_load",
             run->use.load_seconds ? json_integer(use_mean_load(&run->use)) : json_null());
    json_put(object, "yields", json_boolean(ticket->request.yields));
    json_put(object, "restarts", json_integer(run->restarts));
    json_put(object, "retry_of", json_text(run->retry_of));
    json_put(object, "retried_as", json_text(run->retried_as));
    json_put(object, "can_retry", json_boolean(run->end && run->is_kept));
    json_put(object, "log_tail", describe_tail(run, skips_logs));
    return object;
}

json_t *runs_json(struct pool *pool, const struct runs *runs, bool with_tails)
{
    json_t *list = json_array();
    bool skips_logs = !with_tails;

    runs_find_waits(pool, runs);
    EACH (run, runs->at, runs->n)
        json_push(list, describe_run(pool, run, &skips_logs));
    return list;
}

/* Replaces the error if the id is that of another kind of lease, or of a job. */
static void explain_other_kind(struct cli *cli, const char *id)
{
    static const char *const kinds[] = {[GRANT_JOB] = "a job",
                                        [GRANT_RESERVATION] = "a reservation",
                                        [GRANT_RUN] = "a gres run or gres shell",
                                        [GRANT_LOGIN] = "a login's lease"};
    struct store store = {cli->pool, STATE_DIRECTORY};
    struct view view = {.pool = cli->pool, .store = store, .lasting = LASTING_DIRECTORY};
    struct all_records records;
    struct calendar calendar;
    struct ticket ticket;

    (void)all_records_load(&store, &records, &(struct error){0});
    const struct grant *grant = all_records_find(&records, id);
    if (grant && grant->kind != GRANT_SUBMIT)
        error_set(&cli->error, "%s is %s of %s, not a submitted run; gres status shows it (%s)", id,
                  kinds[grant->kind], grant->user, grant_describe(cli->pool, grant, time(NULL)));
    else if (ticket_load(&store, id, &ticket, &(struct error){0}) >= 0 &&
             ticket.kind != GRANT_SUBMIT)
        error_set(&cli->error, "%s is %s of %s, not a submitted run; it waits for %s", id,
                  kinds[ticket.kind], ticket.user,
                  ticket_describe_wait(cli->pool, &ticket, time(NULL)));
    else if (calendar_load(&view, &calendar, &(struct error){0}) > 0 &&
             calendar_find(&calendar, id))
        error_set(&cli->error, "%s is a booking, not a submitted run; gres calendar shows it", id);
}

static void print_one(struct cli *cli, const struct runs *runs)
{
    struct screen screen = screen_open(cli->pool);

    runs_find_waits(cli->pool, runs);
    if (cli->json) {
        json_print(describe_run(cli->pool, runs->at, &(bool){false}));
        return;
    }
    run_draw(&screen, runs->at, time(NULL));
    screen_print(&screen);
}

static int run_show(struct cli *cli)
{
    struct screen screen = screen_open(cli->pool);
    struct runs runs = {0};
    int64_t recent = 0;

    while (cli_option(cli) == OPTION_RECENT) {
        recent = USUAL_RECENT;
        if (optarg && (!parse_number(optarg, MOST_RECENT, &recent) || !recent))
            cli_usage(cli, "--recent takes 1 to %d, not '%.60s'", MOST_RECENT, optarg);
    }
    if (recent && optind < cli->argc)
        cli_usage(cli, "give ids or --recent, and not both; its number follows a =");
    /* By what was typed, so that a script gets a list however few runs a range has. */
    bool is_one =
        !recent && cli->argc - optind <= 1 && !strpbrk(or_else(cli->argv[optind], ""), ",-\n");
    const char *ids = ids_of_arguments(cli);
    if (runs_fetch(cli, &(struct call){.id = ids, .recent = (int)recent}, &runs) < 0) {
        if (is_one && ids)
            explain_other_kind(cli, ids);
        return cli_fail(cli);
    }
    if (is_one && runs.n)
        print_one(cli, &runs);
    else if (cli->json)
        json_print(runs_json(cli->pool, &runs, /* with_tails = */ !recent));
    else if (!runs.n)
        screen_line(&screen, PLAIN, "You have no submitted run.");
    else
        runs_draw(&screen, &runs, time(NULL));
    screen_print(&screen);
    return 0;
}

const struct command show_command = {
    .name = "show",
    .summary = "show a submitted run: its command, outcome and use",
    .help = "Usage: gres show [ID... | --recent[=N]] [--json]\n\n"
            "Shows a submitted run of yours, by default the newest: its command, directory, log,\n"
            "request, times and outcome. Its peak RAM, peak GPU memory and mean GPU load help to\n"
            "size the next request. If it has failed, the end of its log follows.\n"
            "Several ids, or a range such as L5-L9, give a table.\n\n"
            "  --recent[=N]   a table of yours: up to N (10) each of those that run, that wait,\n"
            "                 and that have ended last\n"
            "  --json         print JSON: an object for one id, else a list\n\n"
            "Example:\n  gres show L12\n",
    .options = (const struct option[]){{"recent", optional_argument, NULL, OPTION_RECENT}, {0}},
    .reports = true,
    .run = run_show,
};
