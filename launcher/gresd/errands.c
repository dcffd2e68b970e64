#include "launcher/gresd/errands.h"

#include <stdlib.h>

#include "launcher/ending/end_grant.h"
#include "launcher/jobs/follow.h"
#include "launcher/node/open.h"
#include "launcher/records/log.h"
#include "launcher/runs/start.h"
#include "launcher/util/fatal_pool.h"

#define MOST_OF_A_KIND 32 /* but each job that has logins is followed */

struct runner {
    struct runner *next;
    struct runners *runners;
    uid_t uid;
    enum errand_kind kind;
    char id[];
};

static const char *run_errand(struct view *view, void *data)
{
    const struct runner *runner = data;
    struct grant grant;

    int r = store_load_grant(&view->store, runner->uid, runner->id, &grant, &view->error);
    /* By now the id can be that of the job's next run. */
    if (r >= 0 && runner->kind == ERRAND_END && grant.state == GRANT_ENDING)
        r = grant_end(view, &grant, AS_MARKED);
    else if (r >= 0 && runner->kind == ERRAND_FOLLOW && grant.freezer)
        r = job_follow(view, &grant);
    else if (r >= 0 && runner->kind == ERRAND_LAUNCH)
        r = run_launch(view, &grant);
    return r >= 0 || r == -ENOENT || r == -EINPROGRESS ? "" : NULL;
}

static void on_errand_done(void *data, bool succeeded, const char *text)
{
    static const char *const failures[] = {[ERRAND_END] = "has not ended yet",
                                           [ERRAND_FOLLOW] = "cannot be followed",
                                           [ERRAND_LAUNCH] = "has not started"};
    struct runner *runner = data, **link = &runner->runners->first;

    if (!succeeded)
        log_from_gresd("grant %s %s: %s", runner->id, failures[runner->kind], text);
    /* A launch that has to wait would else be repeated without a pause. */
    if (runner->kind != ERRAND_LAUNCH)
        chore_schedule(runner->runners->ticking, succeeded ? 0 : CHORE_RETRY_DELAY);
    while (*link != runner)
        link = &(*link)->next;
    *link = runner->next;
    free(runner);
}

void errand_start(struct runners *runners, const struct errand *errand)
{
    size_t size = strlen(errand->id) + 1;
    int running = 0;

    for (const struct runner *other = runners->first; other; other = other->next)
        if (other->kind == errand->kind &&
            ((errand->kind != ERRAND_FOLLOW && ++running == MOST_OF_A_KIND) ||
             (other->uid == errand->uid && streq(other->id, errand->id))))
            return;

    struct runner *runner = malloc(sizeof(*runner) + size);
    if (!runner)
        die_out_of_memory();
    *runner = (struct runner){runners->first, runners, errand->uid, errand->kind};
    memcpy(runner->id, errand->id, size);
    runners->first = runner;
    if (worker_start(sd_event_source_get_event(runners->ticking->timer),
                     &(struct work){run_errand, on_errand_done, runner, -1, CHORE_SECONDS,
                                    root_open_to_end}) < 0)
        on_errand_done(runner, false, "cannot start a worker");
}
