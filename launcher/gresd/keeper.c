#include "launcher/gresd/keeper.h"

#include "launcher/db/calendar_copy.h"
#include "launcher/db/migrate.h"
#include "launcher/db/store.h"
#include "launcher/node/open.h"
#include "launcher/records/log.h"
#include "launcher/records/stall_runs.h"
#include "launcher/runs/commit.h"
#include "launcher/runs/mend.h"
#include "launcher/runs/notices.h"
#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"

#define KEEPING_DELAY USEC_PER_SEC /* one commit then takes in several changes */
#define STALL_DELAY (10 * USEC_PER_SEC)
#define NOTICE_DELAY (USEC_PER_SEC / 2)
#define MIGRATION_PATIENCE (10 * USEC_PER_SEC)
#define OUTBOX_DELAY (5 * USEC_PER_SEC) /* the ends of a sweep, which Finish has committed */
#define KEEPER_SECONDS 1800             /* the first run reads the whole journal */

#define MORE_TO_QUEUE "more"
#define HAS_STALLS "stalls"

static void note_outcome(struct keeper *keeper, bool succeeded, const char *text)
{
    uint32_t problem = succeeded ? 0 : hash_text(0, text);

    if (problem && problem != keeper->last_problem)
        log_from_gresd("%s; see gres check", text);
    keeper->last_problem = problem;
    if (problem)
        chore_schedule(&keeper->mending, STALL_DELAY);
}

static const char *run_keeping(struct view *view, void *data)
{
    (void)data;
    return store_keep(view, false) < 0 || runs_follow_ends(view) < 0 ? NULL : "";
}

static void on_keeping_done(void *data, bool succeeded, const char *text)
{
    struct keeper *keeper = data;

    chore_end(&keeper->keeping);
    note_outcome(keeper, succeeded, text);
}

static int on_keeping_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct keeper *keeper = data;

    (void)source, (void)usec;
    chore_begin(&keeper->keeping, &(struct work){run_keeping, on_keeping_done, keeper, -1,
                                                 KEEPER_SECONDS, root_open_to_end});
    return 0;
}

static const char *run_mending(struct view *view, void *data)
{
    int r = runs_mend(view);

    (void)data;
    return r < 0 ? NULL : r > 0 ? MORE_TO_QUEUE : stalls_are_fresh(view) ? HAS_STALLS : "";
}

static void on_mending_done(void *data, bool succeeded, const char *text)
{
    struct keeper *keeper = data;

    chore_end(&keeper->mending);
    note_outcome(keeper, succeeded, text);
    if (succeeded && *text)
        chore_schedule(&keeper->mending,
                       streq(text, MORE_TO_QUEUE) ? USEC_PER_SEC / 10 : STALL_DELAY);
}

static int on_mending_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct keeper *keeper = data;

    (void)source, (void)usec;
    chore_begin(&keeper->mending, &(struct work){run_mending, on_mending_done, keeper, -1,
                                                 KEEPER_SECONDS, root_open_to_end});
    return 0;
}

static const char *run_notifying(struct view *view, void *data)
{
    uint32_t stamp;

    (void)data;
    return notices_start(view, &stamp) < 0 ? NULL
           : stamp                         ? pool_printf(view->pool, "%u", stamp)
                                           : "";
}

/* Nothing tells when a notifier's service is free again. While the same are due, it looks less. */
static void on_notifying_done(void *data, bool succeeded, const char *text)
{
    struct keeper *keeper = data;
    uint32_t due = hash_text(0, text);

    chore_end(&keeper->notifying);
    keeper->notice_delay =
        due == keeper->last_due ? min_of(keeper->notice_delay * 2, STALL_DELAY) : NOTICE_DELAY;
    keeper->last_due = *text ? due : 0;
    if (*text || !succeeded)
        chore_schedule(&keeper->notifying, max_of(keeper->notice_delay, NOTICE_DELAY));
}

static int on_notifying_due(sd_event_source *source, uint64_t usec, void *data)
{
    struct keeper *keeper = data;

    (void)source, (void)usec;
    chore_begin(&keeper->notifying, &(struct work){run_notifying, on_notifying_done, keeper, -1,
                                                   CHORE_SECONDS, root_open_to_end});
    return 0;
}

void keeper_follow_tick(struct keeper *keeper, const struct wakeups *wakeups)
{
    if (wakeups->store_stamp != keeper->store_stamp)
        chore_schedule(&keeper->keeping, KEEPING_DELAY);
    if (wakeups->has_outbox)
        chore_schedule(&keeper->keeping, OUTBOX_DELAY);
    keeper->store_stamp = wakeups->store_stamp;
    if (wakeups->has_fresh_stalls)
        chore_schedule(&keeper->mending, STALL_DELAY);
    if (access(STATE_DIRECTORY "/" NOTICES_MARKER, F_OK) == 0)
        chore_schedule(&keeper->notifying, NOTICE_DELAY);
}

void keeper_mend(struct keeper *keeper)
{
    chore_schedule(&keeper->mending, 0);
}

static const char *migrate(void *pool)
{
    struct view view;

    view_load(pool, &view);
    migrate_run_directory(&view);
    /* After a failure, runs_mend() tries again and logs it. */
    if (directory_make(view.store.directory, &view.error) >= 0 && store_mend_export(&view) >= 0)
        (void)calendar_copy_restore(&view);
    return "";
}

int keeper_start(struct keeper *keeper, sd_event *event)
{
    FATAL_POOL(pool);
    const char *output;

    (void)child_run(&pool, "the migration", migrate, &pool, monotonic_usec() + MIGRATION_PATIENCE,
                    &output, &(struct error){0});
    int r = chore_add(&keeper->keeping, event, UINT64_MAX, on_keeping_due, keeper);
    if (r >= 0)
        r = chore_add(&keeper->notifying, event, UINT64_MAX, on_notifying_due, keeper);
    return r < 0 ? r : chore_add(&keeper->mending, event, UINT64_MAX, on_mending_due, keeper);
}
