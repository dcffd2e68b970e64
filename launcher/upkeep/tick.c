#include "launcher/upkeep/tick.h"

#include <inttypes.h>

#include "launcher/calendar/calendar.h"
#include "launcher/ending/end_grant.h"
#include "launcher/fence/fence.h"
#include "launcher/fence/granting.h"
#include "launcher/jobs/follow.h"
#include "launcher/jobs/inquiry.h"
#include "launcher/jobs/timing.h"
#include "launcher/leases/expiry.h"
#include "launcher/leases/queue.h"
#include "launcher/leases/restore.h"
#include "launcher/node/refresh_node.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/outbox.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/stall_runs.h"
#include "launcher/records/systemd.h"
#include "launcher/records/terminal.h"
#include "launcher/state/lasting.h"
#include "launcher/state/places.h"
#include "launcher/state/runs.h"
#include "launcher/state/shared_session.h"
#include "launcher/upkeep/run_meter.h"
#include "launcher/upkeep/share_watch.h"
#include "launcher/upkeep/watch_spared.h"
#include "pam_gres/base/quantity.h"

#define RETRY_DELAY (2 * USEC_PER_SEC)

struct visit {
    struct view *view;
    struct wakeups *wakeups;
    size_t n_new_endings;
    struct errands others; /* than ends */
};

/* `time` is monotonic, or 0 for never. */
static void wake_at(struct visit *visit, int64_t time)
{
    struct wakeups *wakeups = visit->wakeups;

    if (time && (!wakeups->wake || time < wakeups->wake))
        wakeups->wake = time;
}

static void watch(struct visit *visit, pid_t pid)
{
    *PUSH(visit->view->pool, visit->wakeups->pids.at, visit->wakeups->pids.n) = pid;
}

static void warn_of_end(struct visit *visit, struct grant *grant)
{
    struct view *view = visit->view;
    int64_t due = grant_warning_time(grant);

    if (grant->warned_of == grant->end || grant->suspended || grant->reason || view->node.audit ||
        grant_now(grant) >= grant->end)
        return;
    if (grant_now(grant) < due) {
        wake_at(visit, grant_deadline(grant, due));
        return;
    }
    /* A job's limit can be extended without a word to the node. */
    if (!KIND(grant)->is_lease && grant->asked < due)
        return;

    int64_t end = grant->end;
    AUTO_FD int lock = grant_lock(view, grant);
    if (lock < 0 || grant->end != end)
        return;
    grant->warned_of = grant->end;
    if (grant_save(view, grant) < 0)
        return;
    (void)terminals_tell(view, grant, "%s %s %sends in %s%s", grant_noun(grant), grant_name(grant),
                         grant->preempted ? "is preempted, and " : "",
                         format_duration(view->pool, grant->end - grant_now(grant)),
                         !KIND(grant)->is_lease
                             ? ""
                             : pool_printf(view->pool, "; for more: gres extend %s 1h", grant->id));
}

/* Only so many run at once, so one that has not begun goes before those that wait out a grace. */
static void add_ending(struct visit *visit, const struct grant *grant)
{
    struct wakeups *wakeups = visit->wakeups;
    struct errand *slot = PUSH(visit->view->pool, wakeups->errands.at, wakeups->errands.n);

    if (!grant->terminated) {
        *slot = wakeups->errands.at[visit->n_new_endings];
        slot = &wakeups->errands.at[visit->n_new_endings++];
    }
    *slot = (struct errand){grant->uid, grant->id, ERRAND_END};
}

static void visit_grant(struct visit *visit, struct grant *grant)
{
    struct view *view = visit->view;
    bool live = grant->state != GRANT_ENDING;
    struct lease_outlook outlook =
        live && has_leases(grant->source) ? lease_outlook(view, grant) : (struct lease_outlook){0};
    const char *reason = outlook.over.reason;

    if (!reason)
        wake_at(visit, outlook.wake);
    if (!reason && outlook.launch)
        *PUSH(view->pool, visit->others.at, visit->others.n) =
            (struct errand){grant->uid, grant->id, ERRAND_LAUNCH};
    /* Begin and Finish tell the database of a submitted run themselves. */
    if (!KIND(grant)->supervised || reason || (!live && !grant->has_status))
        visit->wakeups->store_stamp =
            hash_text(visit->wakeups->store_stamp,
                      pool_printf(view->pool, "%s %" PRId64 " %d", grant->id, grant->end, live));
    if (!reason && outlook.witness)
        watch(visit, outlook.witness);
    if (reason && grant_mark_unless_extended(view, grant, outlook.over) < 0)
        wake_at(visit, monotonic_usec() + RETRY_DELAY);
    else if (reason || !live)
        add_ending(visit, grant);
    else if (grant->end && grant->state == GRANT_ACTIVE && !lease_is_preparing(grant))
        warn_of_end(visit, grant);
}

/* A command from a job's step or a service ends with the process that stayed there. */
static void visit_scopes(struct visit *visit, uid_t uid)
{
    struct view *view = visit->view;
    struct places places;

    (void)places_load(view, uid, &places);
    EACH (scope, places.scopes.at, places.scopes.n) {
        if (!scope->parent.pid)
            continue;
        if (process_alive(scope->parent))
            watch(visit, scope->parent.pid);
        else if (!view->node.audit && systemd_kill(view, scope->unit) < 0)
            wake_at(visit, monotonic_usec() + RETRY_DELAY);
    }
}

/* gresd has a worker watch each job that has logins, and the module wakes it for the first. */
static void follow_job(struct visit *visit, struct grant *job)
{
    struct view *view = visit->view;
    const struct scheduler *scheduler = scheduler_of(job->source);
    struct scheduler_context context = view_scheduler_context(view, 0);
    bool followed = job_has_logins(view, job, false);
    const char *freezer = job->freezer;

    if (followed && (!freezer || access(freezer, F_OK) < 0))
        freezer = scheduler->freezer(&context, job->id);
    if (followed != job->followed || !streq(freezer, job->freezer)) {
        AUTO_FD int lock = grant_lock(view, job);
        job->followed = followed;
        job->freezer = freezer;
        if (lock < 0 || grant_save(view, job) < 0)
            return;
        /* A login that came meanwhile has seen no need to wake us. */
        if (!followed)
            wake_at(visit, monotonic_usec() + RETRY_DELAY);
    }
    if (followed && freezer && !job->reason)
        *PUSH(view->pool, visit->others.at, visit->others.n) =
            (struct errand){job->uid, job->id, ERRAND_FOLLOW};
}

static void visit_job(struct visit *visit, struct grant *job, bool logged_in)
{
    int64_t due = inquiry_is_possible(visit->view) ? job_question_time(job, logged_in) : 0;
    int64_t age = monotonic_usec() - job->recorded;

    if (due && grant_now(job) >= due)
        visit->wakeups->ask = true;
    else if (due)
        wake_at(visit, grant_deadline(job, due));
    /* Slurm makes a job's cgroup after its prolog. */
    if (job->state == GRANT_REPORTED && job->confirmed && age < JOB_SETTLING_SECONDS * USEC_PER_SEC)
        wake_at(visit, monotonic_usec() + max_of(age / 4, USEC_PER_SEC / 5));
    if (scheduler_of(job->source)->freezer)
        follow_job(visit, job);
}

static bool fence_lags(const struct view *view, const struct holdings *holdings, bool active)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        if (grant->state == GRANT_UNFENCED || (active && grant->state == GRANT_REPORTED))
            return true;
    return active && holdings->fenced && !fence_is_current(&holdings->fence, &view->node);
}

static bool has_submitted_run(const struct holdings *holdings)
{
    EACH (grant, holdings->grants, holdings->n_grants)
        if (KIND(grant)->supervised)
            return true;
    return holdings->damaged_ids.n;
}

/* The queue has been served by now, so the session lasts from one run of a sweep to the next. */
static void close_shared_session(struct view *view, const struct holdings *holdings)
{
    uid_t uid = holdings->uid;
    struct holdings now;

    if (has_submitted_run(holdings) ||
        access(store_user_path(&view->store, uid, SHARED_SESSION, ""), F_OK) < 0)
        return;
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    if (lock >= 0 && store_load_holdings(&view->store, uid, &now, &view->error) >= 0 &&
        !has_submitted_run(&now))
        store_remove(&view->store, uid, SHARED_SESSION, "");
}

static void visit_user(struct visit *visit, const struct holdings *holdings)
{
    struct view *view = visit->view;
    bool active = slice_is_active(view, holdings->uid);

    EACH (grant, holdings->grants, holdings->n_grants)
        (void)job_complete_locally(view, holdings, grant);
    if (fence_lags(view, holdings, active) && fence_sync(view, holdings->uid, 0) < 0)
        log_problem("the fence of uid %u: %s", holdings->uid, view->error.text);
    EACH (grant, holdings->grants, holdings->n_grants) {
        if (!KIND(grant)->is_lease && is_live_job(view, grant))
            visit_job(visit, grant, active);
        visit_grant(visit, grant);
    }
    wake_at(visit, spared_watch(view, holdings->uid));
    if (!active)
        return;
    visit_scopes(visit, holdings->uid);
    close_shared_session(view, holdings);
}

static int list_living(struct visit *visit, struct waiters *ret)
{
    struct view *view = visit->view;
    size_t kept = 0;

    int r = waiters_list(&view->store, ret, &view->error);
    EACH (waiter, ret->at, ret->n) {
        if (waiter->asker.pid && !process_exists(waiter->asker.pid)) {
            queue_drop(view, waiter);
            continue;
        }
        if (waiter->asker.pid)
            watch(visit, waiter->asker.pid);
        ret->at[kept++] = *waiter;
    }
    ret->n = kept;
    return r;
}

static int advance(struct visit *visit, struct all_records *records)
{
    struct view *view = visit->view;
    int r = leases_restore(view);
    AUTO_FD int lock = r < 0 ? r : granting_begin(view, records);
    struct waiters waiters;
    struct queue_outlook outlook = {0};

    if (lock < 0)
        return lock;
    bool is_broken = view->policy_problem || view->node.problem;
    if (!has_leases(view->node.source) || !view->node.has_inventory)
        return is_broken ? 0 : node_refresh_shared_cores(view, records);

    /* Waiters keep their places while the configuration is broken. */
    if (is_broken)
        r = queue_keep_bookings(view, records, &outlook);
    else if ((r = list_living(visit, &waiters)) >= 0)
        r = queue_advance(view, records, waiters, NULL, &outlook);
    visit->wakeups->wake_date = outlook.wake_date;
    if (outlook.look_again)
        wake_at(visit, monotonic_usec() + RETRY_DELAY);
    return r < 0 ? fail_within(&view->error, r, "the queue") : 0;
}

void tick(struct view *view, struct wakeups *wakeups)
{
    struct visit visit = {.view = view, .wakeups = wakeups};
    struct all_records records;
    struct stat status;

    queue_ask_drivers(view, NULL);
    /* Leases must still end when nothing can be booked. */
    if (advance(&visit, &records) < 0) {
        log_problem("%s", view->error.text);
        wake_at(&visit, monotonic_usec() + 2 * RETRY_DELAY);
        (void)all_records_load(&view->store, &records, &view->error);
    }
    EACH (holdings, records.users, records.n_users)
        visit_user(&visit, holdings);
    EACH (errand, visit.others.at, visit.others.n)
        *PUSH(view->pool, wakeups->errands.at, wakeups->errands.n) = *errand;
    if (stat(lasting_path(view, "export"), &status) == 0)
        wakeups->store_stamp ^= file_stamp(&status);
    if (stat(state_path(view, CALENDAR_FILE), &status) == 0)
        wakeups->store_stamp += file_stamp(&status);
    wakeups->has_shares = shares_need_watching(view, &records);
    wakeups->begun = meter_list_runs(view->pool, &records);
    wakeups->has_outbox = !outbox_is_empty(view);
    wakeups->has_fresh_stalls = stalls_are_fresh(view);
}
