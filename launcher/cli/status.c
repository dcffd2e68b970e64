/* gres status */
#include "launcher/cli/status.h"

#include "launcher/cli/launch.h"
#include "launcher/show/arrays.h"
#include "launcher/show/status_file.h"
#include "launcher/state/history.h"
#include "launcher/state/places.h"
#include "launcher/state/scheduler_drains.h"
#include "launcher/state/terms.h"
#include "launcher/state/turns.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define USAGE_PATIENCE (15 * USEC_PER_SEC)
#define OWN_RUNS_PATIENCE (4 * USEC_PER_SEC)
#define DEFAULT_INTERVAL 2
#define LONGEST_INTERVAL 3600

enum { OPTION_BRIEF = OPTION_FIRST, OPTION_HTML, OPTION_FROM };

void status_ask_usage(struct cli *cli, bool wakes_no_gpu, struct status *status)
{
    struct record rows;
    struct reply reply;
    struct call call = {.immediate = wakes_no_gpu, .is_repeating = status->is_brief};

    if (gresd_call(cli->pool, &cli->bus, "Usage", &call, USAGE_PATIENCE, &reply, &rows,
                   &cli->error) >= 0 &&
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
    struct call call = {.id = cli->json && !status->is_brief ? NULL
                                                             : ids_of_next_runs(cli->pool, status),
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
    status_ask_usage(cli, wakes_no_gpu, ret);
    return status_read(cli, view, ret);
}

/* All that the command shows. */
static int look(struct cli *cli, bool is_brief, struct view *view, struct status *ret)
{
    *ret = (struct status){.is_brief = is_brief};
    int r = cli_load_node(cli, view);
    if (r < 0)
        return r;
    cli_recheck_jobs(cli, view, true);
    r = status_gather(cli, view, /* wakes_no_gpu = */ false, ret);
    if (r < 0)
        return r;
    ask_own_runs(cli, ret);
    add_waiting_commands(cli->pool, ret);
    add_fences(cli->pool, ret);
    EACH (user, ret->records.users, ret->records.n_users)
        if (user->n_grants && terms_load(view, user->uid).needs_grant)
            strv_add(cli->pool, &ret->needing_grants, user->grants->user);
    scheduler_drains_add(view, ret->outages);
    return 0;
}

static int show(struct cli *cli, bool is_brief, bool watching)
{
    struct screen screen = screen_open(cli->pool);
    struct status status;
    struct view view;

    int r = look(cli, is_brief, &view, &status);
    if (r < 0)
        return r;
    if (cli->json) {
        json_t *object = status_json(cli->pool, &status);
        if (!is_brief)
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

/* A file that does not read costs the page only its own node. Returns the exit status. */
static int write_page(struct cli *cli, const struct strv *files, const char *output)
{
    struct shown_node *nodes = pool_alloc(cli->pool, files->n + 1, sizeof(*nodes)), *node = nodes;
    struct status status;
    struct view view;
    int result = 0;

    if (!files->n && look(cli, /* is_brief = */ true, &view, &status) < 0)
        return cli_fail(cli);
    if (!files->n)
        *node++ = (struct shown_node){.status = status_json(cli->pool, &status), .at = status.now};
    EACH_STRING (file, *files)
        if (status_file_read(cli->pool, *file, node++, &cli->error) < 0)
            result = cli_fail(cli);

    const char *page = status_html(cli->pool, nodes, (size_t)(node - nodes), time(NULL));
    while (node-- > nodes)
        json_decref(node->status);
    if (output)
        return file_write(output, page, 0644, &cli->error) < 0 ? cli_fail(cli) : result;
    (void)fputs(page, stdout);
    return result;
}

/* Each round has a pool of its own, so that days of watching take no more memory than one look. */
static int show_round(struct cli *cli, bool is_brief)
{
    FATAL_POOL(pool);
    struct pool *lasting = cli->pool;

    cli->pool = &pool;
    int r = show(cli, is_brief, /* watching = */ true);
    cli->pool = lasting;
    return r;
}

static int run_status(struct cli *cli)
{
    bool is_brief = false, is_html = false;
    const char *output = NULL;
    struct strv files = {0};
    int64_t interval = 0;

    for (int option; (option = cli_option(cli)) >= 0;) {
        is_brief |= option == OPTION_BRIEF;
        is_html |= option == OPTION_HTML;
        output = option == 'o' ? cli_output_file(cli, optarg) : output;
        if (option == OPTION_FROM)
            strv_add(cli->pool, &files, optarg);
        if (option != 'w')
            continue;
        interval = DEFAULT_INTERVAL;
        if (optarg && (!parse_number(optarg, LONGEST_INTERVAL, &interval) || !interval))
            cli_usage(cli, "--watch takes 1 to %d seconds, not '%.60s'", LONGEST_INTERVAL, optarg);
    }
    while (files.n && optind < cli->argc)
        strv_add(cli->pool, &files, cli->argv[optind++]);
    cli_expect_arguments(cli, 0, 0);
    if (is_html ? cli->json || interval : files.n || output)
        cli_usage(cli, is_html ? "--html goes with neither --json nor --watch"
                               : "--from and --output need --html");
    if (is_html)
        return write_page(cli, &files, output);
    if (is_brief && !cli->json)
        cli_usage(cli, "--brief needs --json");
    if (!interval)
        return show(cli, is_brief, /* watching = */ false) < 0 ? cli_fail(cli) : 0;

    while (show_round(cli, is_brief) >= 0) {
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
        "Usage: gres status [--watch[=SECONDS]] [--json [--brief]]\n"
        "       gres status --html [--from FILE...] [--output FILE]\n\n"
        "Shows every GRES with its holder, time left, idle time and note; where the driver\n"
        "tells, its load, memory and processes; the queue; and what uses a device without a\n"
        "grant. It draws each GPU's memory as leased, used and free, and lists the shares.\n"
        "An array is one line of the queue. You see the commands of your own runs.\n\n"
        "  -w, --watch[=SECONDS]   show it again every 2 seconds, until Ctrl-C\n"
        "  --json                  print JSON\n"
        "  --brief                 keep it small, for a page that asks again and again\n"
        "  --html                  print a web page that loads nothing\n"
        "  --from FILE...          of the nodes whose JSON these files have\n"
        "  -o, --output FILE       replace this file with the page in one step\n\n"
        "STATE is free, held, shared (with room for another share), full (of shares), N/M\n"
        "free (of a count), open (used without a grant), drained, lost (to its driver), missing\n"
        "(its file), or 'as gpu', 'as shard' and 'as mps' where the same GPU is held in another\n"
        "form. FITS is the largest share that a GPU has room for now. KEPT BY is what holds a\n"
        "share to its limit: dmem, driver, watch, none, advisory or scheduler.\n"
        "NO_COLOR=1 turns colour off.\n\n"
        "Example:\n"
        "  gres status --watch=5\n",
    .letters = "w::o:",
    .options = (const struct option[]){{"watch", optional_argument, NULL, 'w'},
                                       {"brief", no_argument, NULL, OPTION_BRIEF},
                                       {"html", no_argument, NULL, OPTION_HTML},
                                       {"from", required_argument, NULL, OPTION_FROM},
                                       {"output", required_argument, NULL, 'o'},
                                       {0}},
    .reports = true,
    .run = run_status,
};
