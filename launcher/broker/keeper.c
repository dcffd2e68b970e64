#include "launcher/broker/keeper.h"

#include <stdlib.h>

#include "launcher/broker/ending.h"
#include "launcher/broker/log.h"
#include "launcher/broker/upkeep.h"
#include "launcher/broker/worker.h"
#include "launcher/util/memory.h"

#define RECONCILE_INTERVAL (60 * USEC_PER_SEC)
#define SETTLING_TIME (USEC_PER_SEC / 5) /* an editor saves a file in several steps */
#define RETRY_DELAY (5 * USEC_PER_SEC)
#define TIMER_ACCURACY 1000
#define CHORE_SECONDS 120
#define MOST_ENDERS 32

/* A worker that is ending a grant. */
struct ender {
    struct ender *next;
    struct keeper *keeper;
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

void keeper_tend(struct keeper *keeper)
{
    schedule(&keeper->tending, 0);
}

void keeper_reconcile(struct keeper *keeper, unsigned how)
{
    keeper->how |= how;
    schedule(&keeper->reconciling, SETTLING_TIME);
}

static void begin(struct keeper *keeper, struct chore *chore, const struct work *work)
{
    chore->again = chore->running;
    if (chore->running)
        return;
    chore->running = worker_start(keeper->event, work) >= 0;
    if (!chore->running)
        schedule(chore, RETRY_DELAY);
}

/* Returns whether there is an agenda. */
static bool finish(struct chore *chore, struct pool *pool, bool succeeded, const char *text,
                   struct agenda *ret)
{
    struct record record;
    struct error error;

    chore->running = false;
    if (chore->again)
        schedule(chore, 0);
    chore->again = false;
    if (succeeded && record_parse(pool, "the agenda", text, &record, &error) >= 0 &&
        agenda_read(&record, ret, &error) >= 0)
        return true;
    log_from_gresd("%s", succeeded ? error.text : text);
    schedule(chore, RETRY_DELAY);
    return false;
}

static const char *seal(struct broker *broker, const struct agenda *agenda)
{
    struct text body = {.pool = broker->pool};

    agenda_write(&body, agenda);
    return record_seal(&body);
}

static const char *run_ending(struct broker *broker, void *data)
{
    const struct ender *ender = data;
    struct grant grant;

    int r = store_load_grant(&broker->store, ender->uid, ender->id, &grant, &broker->error);
    /* By now the id can be that of the job's next run. */
    if (r >= 0 && grant.state == GRANT_ENDING)
        r = grant_end(broker, &grant, NULL);
    return r >= 0 || r == -ENOENT ? "" : NULL;
}

static void on_ending_done(void *data, bool succeeded, const char *text)
{
    struct ender *ender = data, **link = &ender->keeper->enders;

    if (!succeeded)
        log_from_gresd("grant %s has not ended yet: %s", ender->id, text);
    schedule(&ender->keeper->tending, succeeded ? 0 : RETRY_DELAY);
    while (*link != ender)
        link = &(*link)->next;
    *link = ender->next;
    free(ender);
}

static void start_ending(struct keeper *keeper, const struct ending *ending)
{
    size_t size = strlen(ending->id) + 1;
    int running = 0;

    for (const struct ender *other = keeper->enders; other; other = other->next)
        if (++running == MOST_ENDERS || (other->uid == ending->uid && streq(other->id, ending->id)))
            return;

    struct ender *ender = malloc(sizeof(*ender) + size);
    if (!ender)
        die_out_of_memory();
    *ender = (struct ender){keeper->enders, keeper, ending->uid};
    memcpy(ender->id, ending->id, size);
    keeper->enders = ender;
    if (worker_start(keeper->event, &(struct work){run_ending, on_ending_done, ender, -1,
                                                   CHORE_SECONDS, broker_open_to_end}) < 0)
        on_ending_done(ender, false, "cannot start a worker");
}

static const char *run_tending(struct broker *broker, void *data)
{
    struct agenda agenda = {0};

    (void)data;
    return tend(broker, &agenda) < 0 ? NULL : seal(broker, &agenda);
}

static void on_tending_done(void *data, bool succeeded, const char *text)
{
    struct keeper *keeper = data;
    struct timespec now = {0};
    struct agenda agenda;
    FATAL_POOL(pool);

    if (!finish(&keeper->tending, &pool, succeeded, text, &agenda))
        return;
    EACH (ending, agenda.endings, agenda.n_endings)
        start_ending(keeper, ending);
    if (!exit_watch_set(&keeper->exits, &agenda.pids))
        keeper_tend(keeper);

    (void)clock_gettime(CLOCK_REALTIME, &now);
    /* time() runs up to a tick behind this clock. */
    int64_t delay = min_of(agenda.wake - now.tv_sec, INT32_MAX) * USEC_PER_SEC - now.tv_nsec / 1000;
    if (agenda.wake)
        schedule(&keeper->tending, max_of(delay, 0) + USEC_PER_SEC / 50);
}

static int on_tending_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct keeper *keeper = data;

    (void)source, (void)usec;
    begin(keeper, &keeper->tending,
          &(struct work){run_tending, on_tending_done, keeper, -1, CHORE_SECONDS, broker_open});
    return 0;
}

static const char *run_reconciling(struct broker *broker, void *data)
{
    const struct keeper *keeper = data;
    struct agenda agenda = {0};

    if (reconcile(broker, keeper->how, &agenda) < 0)
        log_problem("%s", broker->error.text);
    return seal(broker, &agenda);
}

static void on_reconciling_done(void *data, bool succeeded, const char *text)
{
    struct keeper *keeper = data;
    struct agenda agenda;
    FATAL_POOL(pool);

    if (finish(&keeper->reconciling, &pool, succeeded, text, &agenda))
        path_watch_set(&keeper->configuration, &agenda.paths);
    else
        keeper->how |= keeper->how_running;
    /* Only now is /run/gres sure to exist. */
    path_watch_set(&keeper->wake_file,
                   &(struct strv){(const char *[]){STATE_DIRECTORY "/wake"}, 1});
    keeper_tend(keeper);
}

static int on_reconciling_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct keeper *keeper = data;
    struct chore *chore = &keeper->reconciling;

    (void)source, (void)usec;
    begin(keeper, chore,
          &(struct work){run_reconciling, on_reconciling_done, keeper, -1, CHORE_SECONDS,
                         broker_open});
    if (chore->running && !chore->again) {
        keeper->how_running = keeper->how;
        keeper->how = 0;
    }
    return 0;
}

static int on_interval(sd_event_source *source, uint64_t usec, void *data)
{
    (void)usec;
    keeper_reconcile(data, RECONCILE_ASK);
    (void)sd_event_source_set_time_relative(source, RECONCILE_INTERVAL);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void notify_tend(void *keeper)
{
    keeper_tend(keeper);
}

static void notify_reconcile(void *keeper)
{
    keeper_reconcile(keeper, 0);
}

int keeper_start(struct keeper *keeper, sd_event *event)
{
    *keeper = (struct keeper){
        .event = event,
        .how = RECONCILE_ASK | RECONCILE_FORCE,
        .exits = {.event = event, .notify = notify_tend, .data = keeper},
        .configuration = {.notify = notify_reconcile, .data = keeper},
        .wake_file = {.notify = notify_tend, .data = keeper},
    };

    int r = sd_event_add_time(event, &keeper->reconciling.timer, CLOCK_MONOTONIC, 0, TIMER_ACCURACY,
                              on_reconciling_due, keeper);
    if (r >= 0)
        r = sd_event_add_time(event, &keeper->tending.timer, CLOCK_MONOTONIC, 0, TIMER_ACCURACY,
                              on_tending_due, keeper);
    if (r >= 0)
        r = sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, RECONCILE_INTERVAL, 0,
                                       on_interval, keeper);
    if (r >= 0)
        r = path_watch_start(&keeper->configuration, event);
    return r < 0 ? r : path_watch_start(&keeper->wake_file, event);
}
