#include "launcher/gresd/background.h"

#include "launcher/jobs/sync.h"
#include "launcher/node/open.h"
#include "launcher/records/log.h"
#include "launcher/upkeep/memory_watch.h"
#include "launcher/upkeep/reconcile.h"
#include "launcher/upkeep/run_meter.h"
#include "launcher/upkeep/share_watch.h"
#include "launcher/upkeep/tick.h"
#include "launcher/upkeep/wakeups.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define RECONCILE_INTERVAL (60 * USEC_PER_SEC)
#define SETTLING_TIME (USEC_PER_SEC / 5)     /* an editor saves a file in several steps */
#define COARSE_CLOCK_LAG (USEC_PER_SEC / 50) /* of the one that time() reads */
#define IDLE_WATCH_DELAY (10 * USEC_PER_SEC) /* Scheduler= or Mode= may change */

void background_tick(struct background *background)
{
    chore_schedule(&background->ticking, 0);
}

void background_reconcile(struct background *background, unsigned how)
{
    background->how |= how;
    chore_schedule(&background->reconciling, SETTLING_TIME);
}

/* Returns whether the worker has said what to do next. */
static bool finish(struct chore *chore, struct pool *pool, bool succeeded, const char *text,
                   struct wakeups *ret)
{
    struct record record;
    struct error error;

    chore_end(chore);
    if (succeeded && record_parse(pool, "a worker's result", text, &record, &error) >= 0 &&
        wakeups_read(&record, ret, &error) >= 0)
        return true;
    log_from_gresd("%s", succeeded ? error.text : text);
    chore_schedule(chore, CHORE_RETRY_DELAY);
    return false;
}

static const char *seal(struct view *view, const struct wakeups *wakeups)
{
    struct text body = {.pool = view->pool};

    wakeups_write(&body, wakeups);
    return record_seal(&body);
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
    background->next_question = monotonic_usec() + (succeeded ? 0 : CHORE_RETRY_DELAY);
    background->asking.running = false;
    background_tick(background);
}

static int on_asking_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;

    (void)source, (void)usec;
    chore_begin(&background->asking, &(struct work){run_asking, on_asking_done, background, -1,
                                                    CHORE_SECONDS, root_open});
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
    chore_schedule(&background->watching_memory, !succeeded              ? CHORE_RETRY_DELAY
                                                 : end == WATCH_NEEDLESS ? IDLE_WATCH_DELAY
                                                                         : 0);
}

static int on_memory_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;
    int64_t delay = memory_time_to_shortage();

    (void)source, (void)usec;
    if (delay && background->has_no_marks)
        chore_schedule(&background->watching_memory, delay);
    else
        chore_begin(&background->watching_memory,
                    &(struct work){run_memory_watch, on_memory_watch_done, background, -1,
                                   CHORE_SECONDS, root_open_to_end});
    return 0;
}

static const char *run_share_watch(struct view *view, void *data)
{
    (void)data;
    share_watch(view);
    return "";
}

static void on_share_watch_done(void *data, bool succeeded, const char *text)
{
    struct background *background = data;

    if (!succeeded)
        log_from_gresd("cannot watch the shares of the GPUs: %s", text);
    background->watching_shares.running = false;
    if (background->has_shares)
        chore_schedule(&background->watching_shares, succeeded ? 0 : CHORE_RETRY_DELAY);
}

static int on_shares_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;

    (void)source, (void)usec;
    chore_begin(&background->watching_shares,
                &(struct work){run_share_watch, on_share_watch_done, background, -1, CHORE_SECONDS,
                               root_open_to_end});
    return 0;
}

static void schedule_meter(struct background *background, const struct moments *begun)
{
    int64_t due = meter_due(begun, background->last_sample);

    if (due)
        chore_schedule(&background->metering, max_of(due - monotonic_usec(), 0));
}

static const char *run_meter(struct view *view, void *data)
{
    (void)data;
    return seal(view, &(struct wakeups){.begun = meter_sample(view)});
}

static void on_meter_done(void *data, bool succeeded, const char *text)
{
    struct background *background = data;
    struct wakeups wakeups;
    FATAL_POOL(pool);

    if (finish(&background->metering, &pool, succeeded, text, &wakeups))
        schedule_meter(background, &wakeups.begun);
}

static int on_meter_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;

    (void)source, (void)usec;
    background->last_sample = monotonic_usec();
    chore_begin(&background->metering, &(struct work){run_meter, on_meter_done, background, -1,
                                                      CHORE_SECONDS, root_open_to_end});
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
        errand_start(&background->runners, errand);
    keeper_follow_tick(&background->keeper, &wakeups);
    background->has_shares = wakeups.has_shares;
    if (wakeups.has_shares && !background->watching_shares.running)
        chore_schedule(&background->watching_shares, 0);
    /* The run that the timer was set for may be over, so brief runs never cost a worker. */
    (void)sd_event_source_set_enabled(background->metering.timer, SD_EVENT_OFF);
    schedule_meter(background, &wakeups.begun);
    if (!exit_watch_set(&background->exits, &wakeups.pids))
        background_tick(background);
    if (wakeups.ask)
        chore_schedule(&background->asking,
                       max_of(background->next_question - monotonic_usec(), 0));
    (void)sd_event_source_set_time(
        background->date_timer,
        wakeups.wake_date ? (uint64_t)(wakeups.wake_date * USEC_PER_SEC + COARSE_CLOCK_LAG)
                          : UINT64_MAX);
    (void)sd_event_source_set_enabled(background->date_timer, SD_EVENT_ONESHOT);
    if (wakeups.wake)
        chore_schedule(&background->ticking, max_of(wakeups.wake - monotonic_usec(), 0));
}

static int on_tick_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;

    (void)source, (void)usec;
    chore_begin(&background->ticking, &(struct work){run_tick, on_tick_done, background, -1,
                                                     CHORE_SECONDS, root_open_to_end});
    return 0;
}

static int on_date_due(sd_event_source *source, uint64_t usec, void *data)
{
    (void)source, (void)usec;
    background_tick(data);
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
    keeper_mend(&background->keeper);
    background_tick(background);
}

static int on_reconciling_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct background *background = data;
    struct chore *chore = &background->reconciling;

    (void)source, (void)usec;
    chore_begin(chore, &(struct work){run_reconciling, on_reconciling_done, background, -1,
                                      CHORE_SECONDS, root_open});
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

/* Already now, as a file can change, or a slow driver answer, during the first reconcile. */
static int watch_configuration(struct background *background)
{
    FATAL_POOL(pool);
    struct strv paths = {0};
    int r = path_watch_start(&background->configuration, background->event);

    (void)directory_make(STATE_DIRECTORY, &(struct error){0});
    reconcile_add_fixed_paths(&pool, &paths);
    if (r >= 0)
        path_watch_set(&background->configuration, &paths);
    return r;
}

int background_start(struct background *background, sd_event *event)
{
    *background = (struct background){
        .event = event,
        .how = RECONCILE_ASK_ALL | RECONCILE_FORCE,
        .runners = {.ticking = &background->ticking},
        .exits = {.event = event, .notify = notify_tick, .data = background},
        .configuration = {.notify = notify_reconcile, .data = background},
        .wake_file = {.notify = notify_tick, .data = background},
    };

    int r = keeper_start(&background->keeper, event);
    if (r >= 0)
        r = chore_add(&background->reconciling, event, 0, on_reconciling_due, background);
    if (r >= 0)
        r = chore_add(&background->ticking, event, 0, on_tick_due, background);
    if (r >= 0)
        r = chore_add(&background->asking, event, UINT64_MAX, on_asking_due, background);
    if (r >= 0)
        r = chore_add(&background->watching_memory, event, 0, on_memory_due, background);
    if (r >= 0)
        r = chore_add(&background->watching_shares, event, UINT64_MAX, on_shares_due, background);
    if (r >= 0)
        r = chore_add(&background->metering, event, UINT64_MAX, on_meter_due, background);
    if (r >= 0)
        r = sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, RECONCILE_INTERVAL, 0,
                                       on_interval, background);
    if (r >= 0)
        r = sd_event_add_time(event, &background->date_timer, CLOCK_REALTIME, UINT64_MAX, 1,
                              on_date_due, background);
    if (r >= 0)
        r = watch_configuration(background);
    return r < 0 ? r : path_watch_start(&background->wake_file, event);
}
