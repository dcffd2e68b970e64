#include "launcher/admin/hook.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/fence/seat_hook.h"
#include "launcher/jobs/end.h"
#include "launcher/jobs/start.h"
#include "launcher/node/open.h"
#include "launcher/node/refresh_node.h"
#include "launcher/records/log.h"

#define TELLING_PATIENCE (2 * USEC_PER_SEC)

/* The scheduler that has a hook of this name, or N_SOURCES. */
static enum source source_of_hook(const char *name)
{
    enum source source = 0;

    while (source < N_SOURCES &&
           (!scheduler_of(source)->hooks || word_index(scheduler_of(source)->hooks, name) < 0))
        source++;
    return source;
}

static int open_view(struct pool *pool, enum hook_phase phase, struct view *view)
{
    if (phase == HOOK_END)
        return root_open_to_end(pool, view);

    int r = root_open(pool, view);
    /* The slurmd that calls may have another name, or other devices, than the last one had. */
    if (r >= 0 && view_misses_slurmd(view) && node_refresh(view, 0) < 0)
        log_problem("%s", view->error.text);
    return r;
}

/* The hook's script reads a line for each variable: NAME=VALUE to set it, and NAME to remove it. */
static int join(struct view *view, const struct job_event *event)
{
    struct strv variables = {0};

    int r = job_join_booked(view, event, &variables);
    EACH_STRING (variable, variables)
        puts(*variable);
    return r;
}

/* The script reads a line NAME=COUNT for each GRES of which fewer are in service than there are. */
static int report_readiness(struct view *view)
{
    struct wants lowered = {0};

    int r = jobs_can_start(view, &lowered);
    EACH (want, lowered.at, lowered.n)
        printf("%s=%lld\n", want->name, (long long)want->count);
    return r;
}

static int act(struct view *view, enum source source, char *const *argv, struct job_event *event)
{
    struct scheduler_context context = view_scheduler_context(view, 0);
    bool is_ours = view->node.source == source;

    int r = scheduler_of(source)->read_hook(&context, argv, event, &view->error);
    if (event->phase == HOOK_END)
        return r < 0 ? r : job_ends(view, event, JOB_IS_OVER);
    if (event->phase == HOOK_NONE || !is_ours)
        return 0;
    if (r < 0)
        return r;
    if (event->phase == HOOK_JOIN)
        return join(view, event);
    if (event->phase == HOOK_READY)
        return report_readiness(view);
    return scheduler_info(source)->picks_gres ? job_start_reported(view, event)
                                              : job_start_booked(view, event);
}

int hook_run(struct cli *cli)
{
    struct job_event event = {0};
    struct view view = {0};
    const char *misuse;

    /* Not getopt: a scheduler may pass on a job's name, which can start with a dash. */
    if (cli->argc > 1 && cli->argv[1][0] == '-')
        (void)cli_option(cli);
    cli_expect_arguments(cli, 1, INT32_MAX);

    char *const *argv = cli->argv + optind;
    if (streq(argv[0], "seat") && geteuid() == 0) {
        if (root_open_to_end(cli->pool, &view) >= 0 && seat_hook_run(&view) >= 0)
            return 0;
        log_problem("%s", view.error.text);
        return EXIT_REFUSED;
    }
    enum source source = source_of_hook(argv[0]);
    if (source == N_SOURCES)
        cli_usage(cli, "'%.60s' is not a hook", argv[0]);
    if (geteuid() != 0) {
        cli_say("only root, which the scheduler's hooks run as, may run gres hook");
        return EXIT_REFUSED;
    }
    event.phase = scheduler_of(source)->hook_phase(argv, &misuse);
    if (event.phase == HOOK_NONE)
        cli_usage(cli, "%s", misuse);

    hook_limit_time();
    int r = open_view(cli->pool, event.phase, &view);
    if (r >= 0)
        r = act(&view, source, argv, &event);
    if (r >= 0)
        return 0;
    if (event.phase != HOOK_READY)
        log_problem("the hook for job %s: %s", or_else(event.id, "?"), view.error.text);
    if (view.node.audit)
        return 0;
    cli_say("%s", view.error.text);
    if (event.phase == HOOK_START && event.id && grant_id_valid(event.id) &&
        scheduler_of(source)->tell_refusal) {
        struct scheduler_context context = view_scheduler_context(&view, TELLING_PATIENCE);
        scheduler_of(source)->tell_refusal(&context, event.id, view.error.text);
    }

    /* Where we pick the devices, a job can wait for a busy one, but not for a missing one. */
    bool we_pick = event.phase != HOOK_END && !scheduler_info(source)->picks_gres;
    return r == (we_pick ? -ENODEV : -EBUSY) ? EXIT_FOR_GOOD : EXIT_REFUSED;
}
