/* gres status */
#include "launcher/cli/status.h"

#include "launcher/cli/cli.h"
#include "launcher/util/memory.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define USAGE_PATIENCE (10 * USEC_PER_SEC)
#define DEFAULT_INTERVAL 2
#define LONGEST_INTERVAL 3600

static void ask_usage(struct cli *cli, struct status *status)
{
    struct record rows;
    struct reply reply;

    if (broker_call(cli->pool, &cli->bus, "Usage", &(struct call){0}, USAGE_PATIENCE, &reply, &rows,
                    &cli->error) >= 0 &&
        usage_read(&rows, &status->usage, &cli->error) >= 0)
        return;
    status->usage_problem = pool_strdup(cli->pool, cli->error.text);
    cli->bus = sd_bus_close_unref(cli->bus);
}

/* For monitoring, which has to tell from a process's cgroup what it was given. */
static json_t *describe_scopes(struct broker *broker, const struct census *census)
{
    json_t *array = json_array();

    EACH (user, census->users, census->n_users) {
        struct scopes scopes = {0};
        (void)store_load_scopes(&broker->store, user->uid, &scopes, &broker->error);
        EACH (scope, scopes.at, scopes.n) {
            const char *cgroup = cgroup_of_user(broker->pool, user->uid, scope->unit);
            if (!cgroup_populated(broker->pool, cgroup))
                continue;
            json_t *object = json_object();
            json_put(object, "cgroup", json_text(cgroup));
            json_put(object, "uid", json_integer(user->uid));
            json_put(object, "grants", json_texts(&scope->grants));
            json_put(object, "files", json_texts(&scope->files));
            json_put(object, "cpus", json_ids(&scope->cpus));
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

static int show(struct cli *cli, bool watching)
{
    struct screen screen = screen_open(cli->pool);
    struct broker broker;
    struct status status = {
        .node = &broker.node, .inventory = &broker.inventory, .viewer = getuid()};

    int r = cli_load_node(cli, &broker);
    if (r < 0)
        return r;
    ask_usage(cli, &status);
    r = census_load(&broker.store, &status.census, &cli->error);
    if (r < 0)
        return r;
    status.now = time(NULL);

    if (cli->json) {
        json_t *object = status_json(cli->pool, &status);
        json_put(object, "scopes", describe_scopes(&broker, &status.census));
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
        "Shows every GRES with its holder, time left, note and, where the driver tells, load and\n"
        "memory; then the queue, and the processes that have a device open without a grant.\n\n"
        "  -w, --watch[=SECONDS]   show it again every 2 seconds, until Ctrl-C\n"
        "  --json                  print JSON\n\n"
        "STATE is free, held, N/M free (of a count), open (in a process without a grant), or\n"
        "'as gpu', 'as shard' and 'as mps' where the same GPU is held in another form.\n"
        "NO_COLOR=1 turns colour off.\n\n"
        "Example:\n"
        "  gres status --watch=5\n",
    .letters = "w::",
    .options = (const struct option[]){{"watch", optional_argument, NULL, 'w'}, {0}},
    .reports = true,
    .run = run_status,
};
