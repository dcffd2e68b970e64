#include "launcher/gresd/background.h"

#include <stdlib.h>

#include "launcher/ending/end_grant.h"
#include "launcher/gresd/worker.h"
#include "launcher/jobs/follow.h"
#include "launcher/jobs/sync.h"
#include "launcher/node/open.h"
#include "launcher/records/log.h"
#include "launcher/upkeep/memory_watch.h"
#include "launcher/upkeep/reconcile.h"
#include "launcher/upkeep/tick.h"
#include "launcher/upkeep/wakeups.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define RECONCILE_INTERVAL (60 * USEC_PER_SEC)
#define SETTLING_TIME (USEC_PER_SEC / 5) /* an editor saves a file in several steps */
#define RETRY_DELAY (5 * USEC_PER_SEC)
#define TIMER_ACCURACY 1000
#define CHORE_SECONDS 120
#define MOST_ENDERS 32
#define IDLE_WATCH_DELAY (10 * USEC_PER_SEC) /* Scheduler= or Mode= may change */

/* A worker that is on an errand. */
struct runner {
    struct runner *next;
    struct background *background;
    uid_t uid;
    bool follow;
    char id[];
};

/* Moves the chore's timer forward, never back. */
static void schedule(struct chore *chore, int64_t delay)
{
    uint64_t due = (uint64_t)(monotonic_usec() + delay), planned;

    if (sd_event_source_get_enabled(chore->timer, NULL) > 0 &&
        sd_event_source_get_time(chore->timer, &planned) >= 0 && planned <= due)
        return;
    (void)sd_event_source_set_time(chore->timer, due);
    (void)sd_event_source_set_enabled(chore->timer, SD_EVENT_ONESHOT);
}

void background_tick(struct background *background)
{
    schedule(&background->ticking, 0);
}

void background_reconcile(struct background *background, unsigned how)
{
    background->how |= how;
    schedule(&background->reconciling, SETTLING_TIME);
}

static void begin(struct background *background, struct chore *chore, const struct work *work)
{
    chore->again = chore->running;
    if (chore->running)
        return;
    chore->running = worker_start(background->event, work) >= 0;
    if (!chore->running)
        schedule(chore, RETRY_DELAY);
}

/* Returns whether the worker has said what to do next. */
static bool finish(struct chore *chore, struct pool *pool, bool succeeded, const char *text,
                   struct wakeups *ret)
{
    struct record record;
    struct error error;

    chore->running = false;
    if (chore->again)
        schedule(chore, 0);
    chore->again = false;
    if (succeeded && record_parse(pool, "a worker's result", text, &record, &error) >= 0 &&
        wakeups_read(&record, ret, &error) >= 0)
        return true;
    log_from_gresd("%s", succeeded ? error.text : text);
    schedule(chore, RETRY_DELAY);
    return false;
}

static const char *seal(struct view *view, const struct wakeups *wakeups)
{
    struct text body = {.pool = view->pool};

    wakeups_write(&body, wakeups);
    return record_seal(&body);
}

static const char *run_errand(struct view *view, void *data)
{
    const struct runner *runner = data;
    struct grant grant;

    int r = store_load_grant(&view->store, runner->uid, runner->id, &grant, &view->error);
    /* By now the id can be that of the job's next run. */
    if (r >= 0 && !runner->follow && grant.state == GRANT_ENDING)
        r = grant_end(view, &grant, AS_MARKED);
    else if (r >= 0 && runner->follow && grant.freezer)
        r = job_follow(view, &grant);
    return r >= 0 || r == -ENOENT || r == -EINPROGRESS ? "" : NULL;
}

static void on_errand_done(void *data, bool succeeded, const char *text)
{
    struct runner *runner = data, **link = &runner->background->runners;

    if (!succeeded)
        log_from_gresd(runner->follow ? "cannot follow job %s: %s"
                                      : "grant %s has not ended yet: %s",
                       runner->id, text);
    schedule(&runner->background->ticking, succeeded ? 0 : RETRY_DELAY);
    while (*link != runner)
        link = &(*link)->next;
    *link = runner->next;
    free(runner);
}

static void start_errand(struct background *background, const struct errand *errand)
{
    size_t size = strlen(errand->id) + 1;
    int running = 0;

    for (const struct runner *other = background->runners; other; other = other->next)
        if (other->follow == errand->follow &&
            ((!errand->follow && ++running == MOST_ENDERS) ||
             (other->uid == errand->uid && streq(other->id, errand->id))))
            return;

    struct runner *runner = malloc(sizeof(*runner) + size);
    if (!runner)
        die_out_of_memory();
    *runner = (struct runner){background->runners, background, errand->uid, errand->follow};
    memcpy(runner->id, errand->id, size);
    background->runners = runner;
    if (worker_start(background->event, &(struct work){run_errand, on_errand_done, runner, -1,
                                                       CHORE_SECONDS, root_open_to_end}) < 0)
        on_errand_done(runner, false, "cannot start a worker");
}

static const char *run_asking(struct view *view, void *data)
{
    (void)data;
    return jobs_sync(view, JOBS_DUE, EVERY_USER, UPKEEP_PATIENCE) < 0 ? NULL : "";
}

static void on_asking_done(void *data, bool succeeded, const char *text)
{
    struct background *background = data;

    if (!succeeded)
        log_from_gresd("%s", text);
    /* With /run full, a question leaves no trace and stays due. */
    background->next_question = monotonic_usec() + (succeeded ? 0 : RETRY_DELAY);
    background->asking.running = false;
    background_tick(background);
}

static int on_asking_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;

    (void)source, (void)usec;
    begin(background, &background->asking,
          &(struct work){run_asking, on_asking_done, background, -1, CHORE_SECONDS, root_open});
    return 0;
}

static const char *run_memory_watch(struct view *view, void *data)
{
    (void)data;
    return pool_printf(view->pool, "%d", memory_watch(view));
}

static void on_memory_watch_done(void *data, bool succeeded, const char *text)
{
    struct background *background = data;
    int64_t end = WATCH_UNFINISHED;

    if (!succeeded || !parse_number(text, WATCH_NEEDLESS, &end))
        log_from_gresd("cannot watch the memory: %s", text);
    background->watching_memory.running = false;
    background->has_no_marks = end != WATCH_UNFINISHED;
    schedule(&background->watching_memory, !succeeded              ? RETRY_DELAY
                                           : end == WATCH_NEEDLESS ? IDLE_WATCH_DELAY
                                                                   : 0);
}

static int on_memory_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;
    int64_t delay = memory_time_to_shortage();

    (void)source, (void)usec;
    if (delay && background->has_no_marks)
        schedule(&background->watching_memory, delay);
    else
        begin(background, &background->watching_memory,
              &(struct work){run_memory_watch, on_memory_watch_done, background, -1, CHORE_SECONDS,
                             root_open_to_end});
    return 0;
}

static const char *run_tick(struct view *view, void *data)
{
    struct wakeups wakeups = {0};

    (void)data;
    tick(view, &wakeups);
    return seal(view, &wakeups);
}

static void on_tick_done(void *data, bool succeeded, const char *text)
{
    struct background *background = data;
    struct wakeups wakeups;
    FATAL_POOL(pool);

    if (!finish(&background->ticking, &pool, succeeded, text, &wakeups))
        return;
    EACH (errand, wakeups.errands.at, wakeups.errands.n)
        start_errand(background, errand);
    if (!exit_watch_set(&background->exits, &wakeups.pids))
        background_tick(background);
    if (wakeups.ask)
        schedule(&background->asking, max_of(background->next_question - monotonic_usec(), 0));
    if (wakeups.wake)
        schedule(&background->ticking, max_of(wakeups.wake - monotonic_usec(), 0));
}

static int on_tick_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;

    (void)source, (void)usec;
    begin(background, &background->ticking,
          &(struct work){run_tick, on_tick_done, background, -1, CHORE_SECONDS, root_open_to_end});
    return 0;
}

static const char *run_reconciling(struct view *view, void *data)
{
    const struct background *background = data;
    struct wakeups wakeups = {0};

    if (reconcile(view, background->how, &wakeups) < 0)
        log_problem("%s", view->error.text);
    return seal(view, &wakeups);
}

static void on_reconciling_done(void *data, bool succeeded, const char *text)
{
    struct background *background = data;
    struct wakeups wakeups;
    FATAL_POOL(pool);

    if (finish(&background->reconciling, &pool, succeeded, text, &wakeups))
        path_watch_set(&background->configuration, &wakeups.paths);
    else
        background->how |= background->how_running;
    /* Only now is /run/gres sure to exist. */
    path_watch_set(&background->wake_file,
                   &(struct strv){(const char *[]){STATE_DIRECTORY "/wake"}, 1});
    background_tick(background);
}

static int on_reconciling_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;
    struct chore *chore = &background->reconciling;

    (void)source, (void)usec;
    begin(background, chore,
          &(struct work){run_reconciling, on_reconciling_done, background, -1, CHORE_SECONDS,
                         root_open});
    if (chore->running && !chore->again) {
        background->how_running = background->how;
        background->how = 0;
    }
    return 0;
}

static int on_interval(sd_event_source *source, uint64_t usec, void *data)
{
    (void)usec;
    background_reconcile(data, RECONCILE_ASK);
    (void)sd_event_source_set_time_relative(source, RECONCILE_INTERVAL);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void notify_tick(void *background)
{
    background_tick(background);
}

static void notify_reconcile(void *background)
{
    background_reconcile(background, 0);
}

int background_start(struct background *background, sd_event *event)
{
    *background = (struct background){
        .event = event,
        .how = RECONCILE_ASK_ALL | RECONCILE_FORCE,
        .exits = {.event = event, .notify = notify_tick, .data = background},
        .configuration = {.notify = notify_reconcile, .data = background},
        .wake_file = {.notify = notify_tick, .data = background},
    };

    int r = sd_event_add_time(event, &background->reconciling.timer, CLOCK_MONOTONIC, 0,
                              TIMER_ACCURACY, on_reconciling_due, background);
    if (r >= 0)
        r = sd_event_add_time(event, &background->ticking.timer, CLOCK_MONOTONIC, 0, TIMER_ACCURACY,
                              on_tick_due, background);
    if (r >= 0)
        r = sd_event_add_time(event, &background->asking.timer, CLOCK_MONOTONIC, UINT64_MAX,
                              TIMER_ACCURACY, on_asking_due, background);
    if (r >= 0)
        r = sd_event_add_time(event, &background->watching_memory.timer, CLOCK_MONOTONIC, 0,
                              TIMER_ACCURACY, on_memory_due, background);
    if (r >= 0)
        r = sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, RECONCILE_INTERVAL, 0,
                                       on_interval, background);
    if (r >= 0)
        r = path_watch_start(&background->configuration, event);
    return r < 0 ? r : path_watch_start(&background->wake_file, event);
}
