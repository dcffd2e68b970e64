/* gres status */
#include "launcher/cli/status.h"

#include "launcher/cli/launch.h"
#include "launcher/show/arrays.h"
#include "launcher/state/history.h"
#include "launcher/state/places.h"
#include "launcher/state/scheduler_drains.h"
#include "launcher/state/turns.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define USAGE_PATIENCE (15 * USEC_PER_SEC)
#define OWN_RUNS_PATIENCE (4 * USEC_PER_SEC)
#define DEFAULT_INTERVAL 2
#define LONGEST_INTERVAL 3600

void status_ask_usage(struct cli *cli, bool wakes_no_gpu, struct status *status)
{
    struct record rows;
    struct reply reply;

    if (gresd_call(cli->pool, &cli->bus, "Usage", &(struct call){.immediate = wakes_no_gpu},
                   USAGE_PATIENCE, &reply, &rows, &cli->error) >= 0 &&
        usage_read(&rows, &status->usage, &cli->error) >= 0) {
        status->cut_off = reply.notice;
        return;
    }
    status->usage_problem = pool_strdup(cli->pool, cli->error.text);
    cli->bus = sd_bus_close_unref(cli->bus);
}

/* Of an array's waiting runs, the table has only the next one's command. NULL asks for all. */
static const char *ids_of_next_runs(struct pool *pool, const struct status *status)
{
    struct arrays arrays = arrays_list(pool, &status->records, &(struct own_runs){0});
    struct text ids = {.pool = pool};

    EACH (array, arrays.at, arrays.n) {
        if (!array->next)
            continue;
        text_separate(&ids, ",");
        text_add(&ids, "%s", array->next->id);
    }
    return ids.length && ids.length < CALL_SIZE_LIMIT / 4 ? text_get(&ids) : NULL;
}

/* Without an answer, the rest is still worth showing. */
static void ask_own_runs(struct cli *cli, struct status *status)
{
    bool has_kind[GRANT_SUBMIT + 1] = {false};
    struct record rows;
    struct reply reply;

    EACH_GRANT (grant, &status->records)
        has_kind[grant->kind] |= !status->viewer || grant->uid == status->viewer;
    EACH (ticket, status->records.tickets, status->records.n_tickets)
        if (KIND(ticket)->supervised)
            has_kind[GRANT_SUBMIT] |= !status->viewer || ticket->uid == status->viewer;
    if (status->usage_problem || (!has_kind[GRANT_RUN] && !has_kind[GRANT_SUBMIT]))
        return;
    struct call call = {.id = cli->json ? NULL : ids_of_next_runs(cli->pool, status),
                        .all = has_kind[GRANT_SUBMIT]};
    if (gresd_call(cli->pool, &cli->bus, "OwnRuns", &call, OWN_RUNS_PATIENCE, &reply, &rows,
                   &cli->error) < 0 ||
        own_runs_read(&rows, &status->own, &cli->error) < 0)
        status->own = (struct own_runs){0};
    own_runs_sort(&status->own);
}

/* A gres run has no command on record while it waits, but its process has. */
static void add_waiting_commands(struct pool *pool, struct status *status)
{
    EACH (ticket, status->records.tickets, status->records.n_tickets) {
        /* Not another user's, even for root: reading a process's arguments can hang. */
        if (ticket->kind != GRANT_RUN || ticket->uid != status->viewer ||
            own_runs_command(&status->own, ticket->id) || !process_alive(ticket->asker))
            continue;
        struct strv words = process_words(pool, ticket->asker.pid, "cmdline");
        char **argv = pool_alloc(pool, words.n + 1, sizeof(*argv));
        for (size_t i = 0; i < words.n; i++)
            argv[i] = pool_strdup(pool, words.at[i]);
        (void)own_runs_add_command(pool, &status->own, lease_number(ticket->id),
                                   command_text(pool, argv, LISTED_LIMIT));
        own_runs_sort(&status->own);
    }
}

static void add_fences(struct pool *pool, struct status *status)
{
    EACH (user, status->records.users, status->records.n_users) {
        const char *slice = cgroup_of_user(pool, user->uid, NULL);
        struct account account = {.name = user->n_grants ? user->grants->user : NULL};
        if (!user->fence.memory || !cgroup_populated(pool, slice))
            continue;
        if (!account.name && account_by_uid(pool, user->uid, &account, &(struct error){0}) < 0)
            account.name = pool_printf(pool, "%u", user->uid);
        *PUSH(pool, status->fences, status->n_fences) =
            (struct fence_usage){user->uid, account.name, cgroup_memory_limit(pool, slice),
                                 cgroup_memory_in_use(pool, slice)};
    }
}

/* For monitoring, which has to tell from a process's cgroup what it was given. */
static json_t *describe_scopes(struct view *view, const struct all_records *records)
{
    json_t *array = json_array();
    struct places places;

    EACH (user, records->users, records->n_users) {
        (void)places_load(view, user->uid, &places);
        EACH (scope, places.scopes.at, places.scopes.n) {
            json_t *object = json_object();
            json_put(object, "cgroup", json_text(scope->cgroup));
            json_put(object, "uid", json_integer(user->uid));
            json_put(object, "grants", json_texts(&scope->grants));
            json_put(object, "files", json_texts(&scope->files));
            json_put(object, "cpus", json_ids(&scope->cpus));
            json_put(object, "in_job", json_boolean(scope->in_job));
            json_push(array, object);
        }
    }
    return array;
}

/* Replaces what the terminal shows, with no more lines than it has, and none that wraps. */
static void repaint(const struct screen *screen)
{
    const char *text = text_get(&screen->text), *end = text;

    for (int line = 2; *end && (!screen->height || line < screen->height); line++)
        end = strchr(end, '\n') + 1;
    (void)printf("\033[H\033[J\033[?7l%.*s%s\033[?7h", (int)(end - text), text,
                 *end ? "...\n" : "");
}

int status_read(struct cli *cli, struct view *view, struct status *ret)
{
    ret->node = &view->node;
    ret->inventory = &view->inventory;
    ret->share_rules = share_rules_of(view);
    ret->viewer = getuid();
    int r = cli_load_records(cli, view, &ret->records);
    if (r >= 0)
        r = tickets_load(view, &ret->records, &cli->error);
    if (r < 0)
        return r;
    ret->now = time(NULL);
    view->drivers = drivers_recall(view->pool, view->store.directory);
    ret->drivers = &view->drivers;
    ret->driver_problem = view_driver_problem(view);
    ret->outages = outages_find(view);
    if (has_leases(view->node.source) && calendar_load(view, &ret->calendar, &cli->error) < 0)
        ret->calendar_problem = pool_strdup(cli->pool, cli->error.text);
    ret->leftover_drains = drains_left_over(view);
    return 0;
}

int status_gather(struct cli *cli, struct view *view, bool wakes_no_gpu, struct status *ret)
{
    *ret = (struct status){0};
    status_ask_usage(cli, wakes_no_gpu, ret);
    return status_read(cli, view, ret);
}

static int show(struct cli *cli, bool watching)
{
    struct screen screen = screen_open(cli->pool);
    struct status status;
    struct view view;

    int r = cli_load_node(cli, &view);
    if (r < 0)
        return r;
    cli_recheck_jobs(cli, &view, true);
    r = status_gather(cli, &view, /* wakes_no_gpu = */ false, &status);
    if (r < 0)
        return r;
    ask_own_runs(cli, &status);
    add_waiting_commands(cli->pool, &status);
    add_fences(cli->pool, &status);
    scheduler_drains_add(&view, status.outages);

    if (cli->json) {
        json_t *object = status_json(cli->pool, &status);
        json_put(object, "scopes", describe_scopes(&view, &status.records));
        json_print(object);
        return 0;
    }
    status_draw(&screen, &status);
    if (watching && isatty(STDOUT_FILENO) && !streq(getenv("TERM"), "dumb"))
        repaint(&screen);
    else
        (void)printf("%s%s", text_get(&screen.text), watching ? "\n" : "");
    return 0;
}

/* Each round has a pool of its own, so that days of watching take no more memory than one look. */
static int show_round(struct cli *cli)
{
    FATAL_POOL(pool);
    struct pool *lasting = cli->pool;

    cli->pool = &pool;
    int r = show(cli, /* watching = */ true);
    cli->pool = lasting;
    return r;
}

static int run_status(struct cli *cli)
{
    int64_t interval = 0;

    while (cli_option(cli) == 'w') {
        interval = DEFAULT_INTERVAL;
        if (optarg && (!parse_number(optarg, LONGEST_INTERVAL, &interval) || !interval))
            cli_usage(cli, "--watch takes 1 to %d seconds, not '%.60s'", LONGEST_INTERVAL, optarg);
    }
    cli_expect_arguments(cli, 0, 0);
    if (!interval)
        return show(cli, /* watching = */ false) < 0 ? cli_fail(cli) : 0;

    while (show_round(cli) >= 0) {
        if (fflush(stdout) != 0)
            return EXIT_REFUSED;
        (void)sleep((unsigned)interval);
    }
    return cli_fail(cli);
}

const struct command status_command = {
    .name = "status",
    .summary = "show who holds each GRES, its load, and the queue",
    .help =
        "Usage: gres status [--watch[=SECONDS]] [--json]\n\n"
        "Shows every GRES with its holder, time left, idle time and note; where the driver\n"
        "tells, its load, memory and processes; the queue; and what uses a device without a\n"
        "grant. It draws each GPU's memory as leased, used and free, and lists the shares.\n"
        "An array is one line of the queue. You see the commands of your own runs.\n\n"
        "  -w, --watch[=SECONDS]   show it again every 2 seconds, until Ctrl-C\n"
        "  --json                  print JSON\n\n"
        "STATE is free, held, shared (with room for another share), full (of shares), N/M\n"
        "free (of a count), open (used without a grant), drained, lost (to its driver), missing\n"
        "(its file), or 'as gpu', 'as shard' and 'as mps' where the same GPU is held in another\n"
        "form. FITS is the largest share that a GPU has room for now. KEPT BY is what holds a\n"
        "share to its limit: dmem, driver, watch, none, advisory or scheduler.\n"
        "NO_COLOR=1 turns colour off.\n\n"
        "Example:\n"
        "  gres status --watch=5\n",
    .letters = "w::",
    .options = (const struct option[]){{"watch", optional_argument, NULL, 'w'}, {0}},
    .reports = true,
    .run = run_status,
};
