#include "launcher/gresd/background.h"

#include <stdlib.h>

#include "launcher/enforce/end_grant.h"
#include "launcher/enforce/log.h"
#include "launcher/enforce/open.h"
#include "launcher/gresd/worker.h"
#include "launcher/upkeep/reconcile.h"
#include "launcher/upkeep/tick.h"
#include "launcher/upkeep/wakeups.h"
#include "launcher/util/fatal_pool.h"

#define RECONCILE_INTERVAL (60 * USEC_PER_SEC)
#define SETTLING_TIME (USEC_PER_SEC / 5) /* an editor saves a file in several steps */
#define RETRY_DELAY (5 * USEC_PER_SEC)
#define TIMER_ACCURACY 1000
#define CHORE_SECONDS 120
#define MOST_ENDERS 32

/* A worker that is ending a grant. */
struct ender {
    struct ender *next;
    struct background *background;
    uid_t uid;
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

static const char *run_ending(struct view *view, void *data)
{
    const struct ender *ender = data;
    struct grant grant;

    int r = store_load_grant(&view->store, ender->uid, ender->id, &grant, &view->error);
    /* By now the id can be that of the job's next run. */
    if (r >= 0 && grant.state == GRANT_ENDING)
        r = grant_end(view, &grant, NULL);
    return r >= 0 || r == -ENOENT || r == -EINPROGRESS ? "" : NULL;
}

static void on_ending_done(void *data, bool succeeded, const char *text)
{
    struct ender *ender = data, **link = &ender->background->enders;

    if (!succeeded)
        log_from_gresd("grant %s has not ended yet: %s", ender->id, text);
    schedule(&ender->background->ticking, succeeded ? 0 : RETRY_DELAY);
    while (*link != ender)
        link = &(*link)->next;
    *link = ender->next;
    free(ender);
}

static void start_ending(struct background *background, const struct ending *ending)
{
    size_t size = strlen(ending->id) + 1;
    int running = 0;

    for (const struct ender *other = background->enders; other; other = other->next)
        if (++running == MOST_ENDERS || (other->uid == ending->uid && streq(other->id, ending->id)))
            return;

    struct ender *ender = malloc(sizeof(*ender) + size);
    if (!ender)
        die_out_of_memory();
    *ender = (struct ender){background->enders, background, ending->uid};
    memcpy(ender->id, ending->id, size);
    background->enders = ender;
    if (worker_start(background->event, &(struct work){run_ending, on_ending_done, ender, -1,
                                                       CHORE_SECONDS, root_open_to_end}) < 0)
        on_ending_done(ender, false, "cannot start a worker");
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
    EACH (ending, wakeups.endings, wakeups.n_endings)
        start_ending(background, ending);
    if (!exit_watch_set(&background->exits, &wakeups.pids))
        background_tick(background);
    /* Not at once each time: with /run full, a question leaves no trace and stays due. */
    if (wakeups.ask) {
        background->how |= RECONCILE_ASK;
        schedule(&background->reconciling,
                 max_of(background->reconciled + RETRY_DELAY - monotonic_usec(), 0));
    }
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

    background->reconciled = monotonic_usec();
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
        r = sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, RECONCILE_INTERVAL, 0,
                                       on_interval, background);
    if (r >= 0)
        r = path_watch_start(&background->configuration, event);
    return r < 0 ? r : path_watch_start(&background->wake_file, event);
}
