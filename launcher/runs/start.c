#include "launcher/runs/start.h"

#include "launcher/db/catch_up.h"
#include "launcher/db/store.h"
#include "launcher/records/first_to_go.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/mark_ending.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/renew_terms.h"
#include "launcher/records/stall_runs.h"
#include "launcher/runs/account.h"
#include "launcher/runs/inherit.h"
#include "launcher/runs/service.h"
#include "pam_gres/confine/unit.h"

#define LONGEST_FALSE_START 30 /* seconds */

/* Ends the lease with the failure that view->error has, and keeps that for the caller. */
static int give_up(struct view *view, struct grant *lease, struct stall stall, int result)
{
    struct error cause = view->error;

    stall_put(view, stall, cause.text);
    (void)grant_mark_ending(view, lease, BECAUSE(END_NOT_BEGUN, cause.text));
    gresd_wake(&view->store);
    view->error = cause;
    return result;
}

static struct stall own_stall(const struct grant *lease)
{
    return (struct stall){lease->uid, 0, lease_number(lease->id)};
}

/* With a lease, a failure also ends that. */
static int load_run(struct view *view, const char *id, struct grant *lease, bool with_launch,
                    struct run *ret)
{
    AUTO_DB(db);

    (void)store_read(view, &db);
    bool is_open = run_row_get(&db, id, with_launch, ret) && !ret->end;
    int r = db.result < 0 || is_open ? db.result
                                     : fail(&view->error, ENOENT, "run %s no longer waits", id);
    db_close(&db);
    if (r < 0 && lease)
        return give_up(view, lease,
                       db.result < 0 ? (struct stall){.uid = STALL_OF_EVERYONE} : own_stall(lease),
                       r);
    return r;
}

static int start_service(struct view *view, struct grant *lease, const struct run *run)
{
    AUTO_FD int lock = grant_lock(view, lease);

    if (lock < 0 || lease->launched)
        return lock == -ESTALE ? 0 : (int)min_of(lock, 0);
    lease->launched = monotonic_usec();
    int r = run_service_start(view, run, RUN_SUPERVISOR);
    return r < 0 ? r : grant_save(view, lease);
}

int run_launch(struct view *view, struct grant *lease)
{
    struct run_owner owner = {lease->uid, lease->user, terms_load(view, lease->uid).local};
    useconds_t last_pause = 0;
    struct run run;

    /* A run that a shutdown overtakes here is still waiting after the boot. */
    if (lease->state != GRANT_ACTIVE || lease->launched || node_admits_no_runs())
        return 0;
    int r = load_run(view, lease->id, lease, false, &run);
    if (r < 0)
        return r;
    r = run_account_check(view, &owner);
    if (r >= 0)
        r = inherit_drop_lost_groups(view, &run);
    /* The end of the user's last run stops the slice, often just as the next is launched. */
    for (bool tries = r >= 0; tries; tries = unit_pause_for_slice(r, &last_pause))
        r = start_service(view, lease, &run);
    return r < 0 ? give_up(view, lease, (struct stall){.uid = lease->uid}, r) : 0;
}

int run_fetch(struct view *view, const char *id, struct grant *lease, struct process_id supervisor,
              struct run *ret)
{
    int r = load_run(view, id, lease, true, ret);

    if (r < 0 || !lease)
        return r;
    AUTO_FD int lock = grant_lock(view, lease);
    if (lock < 0 || lease->asker.pid)
        return (int)min_of(lock, 0);
    lease->asker = supervisor;
    lease->preparing = true;
    return grant_save(view, lease);
}

static int note_begun(struct view *view, struct grant *lease, const struct grant *clock)
{
    AUTO_FD int lock = grant_lock(view, lease);

    if (lock < 0)
        return lock;
    lease->end += lease->end ? clock->start - lease->start : 0;
    lease->start = lease->last_used = clock->start;
    lease->restarts = clock->restarts;
    lease->preparing = false;
    return grant_save(view, lease);
}

static bool is_live(struct view *view, struct grant *lease)
{
    AUTO_FD int lock = grant_lock(view, lease);

    return lock >= 0;
}

/* For a start that was committed, and that the lease's record could not follow. */
static void undo_start(struct db *db, const struct grant *lease)
{
    struct ended ended = {.grant = *lease, .at = time(NULL)};
    struct error cause = db->view->error;

    ended.grant.preparing = true;
    (void)db_begin_again(db);
    catch_up_with_end(db, &ended);
    (void)store_commit(db);
    db->view->error = cause;
}

int run_begin(struct view *view, struct grant *lease)
{
    struct grant begun = *lease;
    AUTO_DB(db);

    if (!lease_is_preparing(lease))
        return 0;
    /* The lease can have ended while this waited for its turn. */
    if (store_begin(view, DISK_PATIENCE, &db) >= 0 && !is_live(view, lease))
        return -ESTALE;
    /* The wait so far is not the run's: its time starts now. */
    begun.start = grant_now(lease);
    bool was_waiting = run_row_start(&db, &begun);
    begun.restarts = run_row_restarts(&db, lease->id);
    if (was_waiting)
        live_row_add(&db, &begun);
    if (store_commit(&db) < 0)
        return give_up(view, lease, (struct stall){.uid = STALL_OF_EVERYONE}, db.result);

    int r = was_waiting ? note_begun(view, lease, &begun)
                        : fail(&view->error, ENOENT, "run %s no longer waits", lease->id);
    if (r < 0 && was_waiting)
        undo_start(&db, lease);
    if (r < 0)
        return give_up(view, lease, own_stall(lease), r);

    struct event event = grant_event(view, "begin", lease, NULL);
    (void)journal_event(view->pool, &event, "run %s of %s begins", lease->id, lease->user);
    /* A run that yields keeps its ticket, and so its place. */
    if (lease->yields)
        return 0;
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    waiter_remove(&view->store, lease_number(lease->id));
    return 0;
}

/* Unlike grant_lock(), it also gives a lease that is ending: its supervisor has the last word. */
static int lock_even_if_ending(struct view *view, struct grant *lease)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, lease->uid);
    struct grant known = *lease;
    int r = lock < 0 ? lock : store_reload_grant(&view->store, &known, lease, &view->error);

    return r < 0 ? r : take_fd(&lock);
}

static int save_as_ending(struct view *view, struct grant *lease, struct ending why)
{
    bool was_ending = lease->state == GRANT_ENDING;

    lease->cause = was_ending && lease->cause ? lease->cause : why.cause;
    lease->reason = reason_with_shortage(
        view, lease, was_ending ? or_else(lease->reason, why.reason) : why.reason);
    lease->state = GRANT_ENDING;
    return grant_save(view, lease);
}

int run_finish(struct view *view, struct grant *lease, int status, int64_t peak_memory,
               const char *reason)
{
    AUTO_FD int lock = lock_even_if_ending(view, lease);

    if (lock < 0)
        return lock;
    lease->has_status = true;
    lease->status = status & 0xff;
    lease->use.peak_memory = max_of(lease->use.peak_memory, peak_memory);
    /* After its signal, an exit with 0 may mean no more than that it has saved. */
    if (lease->yields_at)
        return save_as_ending(view, lease, BECAUSE(END_GAVE_WAY, yield_reason(view->pool, lease)));
    return save_as_ending(
        view, lease,
        BECAUSE(END_WORK_OVER, or_else(reservation_end_reason(&view->store, lease), reason)));
}

int run_fail(struct view *view, struct grant *lease, enum run_fault fault, const char *reason)
{
    struct waiter waiter = {.number = lease_number(lease->id), .uid = lease->uid};
    struct ticket ticket;

    if (ticket_load(&view->store, lease->id, &ticket, &view->error) >= 0)
        waiter = waiter_of(&ticket);
    AUTO_FD int lock = lock_even_if_ending(view, lease);
    if (lock < 0)
        return lock;
    /* A supervisor runs as its user, who must not be able to disown hours of work. */
    if (!lease_is_preparing(lease) && grant_now(lease) > lease->start + LONGEST_FALSE_START)
        return save_as_ending(view, lease, BECAUSE(END_WORK_OVER, reason));
    if (lease->state != GRANT_ENDING)
        stall_put(view, stall_for(&waiter, fault == FAULT_OF_SITE), reason);
    lease->preparing = true;
    /* This entry undoes that of the start, for a boot that comes before the lease has ended. */
    struct event event = grant_event(view, "stall", lease, reason);
    (void)journal_event(view->pool, &event, "run %s of %s waits on: %s", lease->id, lease->user,
                        reason);
    /* Everyone can read a lease's reason, and this one can name a directory. */
    return save_as_ending(view, lease, BECAUSE(END_NOT_BEGUN, NOT_STARTED));
}

int run_tried(struct view *view, const char *id, enum run_fault fault, const char *reason)
{
    struct ticket ticket;

    int r = ticket_load(&view->store, id, &ticket, &view->error);
    if (r < 0)
        return r;
    struct waiter waiter = waiter_of(&ticket);
    struct stall next = stall_for(&waiter, fault == FAULT_OF_SITE),
                 covering[] = {
                     {.uid = waiter.uid}, stall_for(&waiter, true), stall_for(&waiter, false)};
    if (fault)
        stall_put(view, next, reason);
    EACH (stall, covering, ARRAY_SIZE(covering))
        if (!fault || stall->site != next.site || stall->number != next.number)
            stall_lift(view, *stall);
    return 0;
}
