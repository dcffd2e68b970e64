#include "launcher/runs/commit.h"

#include <sys/stat.h>

#include "launcher/db/launch_rows.h"
#include "launcher/db/need_rows.h"
#include "launcher/db/store.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/outbox.h"
#include "launcher/records/queue_index.h"

bool changes_cancel(struct db *db, struct changes *changes, const struct ticket *ticket,
                    const char *reason)
{
    bool was_waiting = run_row_cancel(db, ticket->id, reason, time(NULL));

    if (was_waiting)
        *PUSH(db->view->pool, changes->cancelled, changes->n_cancelled) =
            (struct cancelled_run){*ticket, reason};
    disk_lock_renew(db->lock);
    return was_waiting;
}

bool changes_revise(struct db *db, struct changes *changes, struct ticket ticket)
{
    bool was_waiting = run_row_set_ticket(db, &ticket);

    if (was_waiting)
        *PUSH(db->view->pool, changes->revised, changes->n_revised) = ticket;
    disk_lock_renew(db->lock);
    return was_waiting;
}

const char *run_tell_outcome(struct pool *pool, const struct run *run)
{
    return pool_printf(pool, "%s %s", run->ticket.id,
                       run_state_of(run) == RUN_CANCELLED ? "was cancelled" : "has failed");
}

static void settle_need(struct db *db, struct changes *changes, struct need need, bool was_last)
{
    struct pool *pool = db->view->pool;
    struct run awaited, run;

    bool is_broken = need.must_succeed &&
                     run_row_get(db, lease_id(pool, need.run), false, &awaited) &&
                     run_state_of(&awaited) != RUN_SUCCEEDED;
    if (!is_broken && !was_last)
        return;
    needs_drop(db, need.batch.first);

    const char *reason = is_broken
                             ? pool_printf(pool, "it waited for %s to succeed, but %s",
                                           awaited.ticket.id, run_tell_outcome(pool, &awaited))
                             : NULL;
    struct numbers waiting = runs_waiting_in(db, need.batch);
    EACH (number, waiting.at, waiting.n) {
        if (!run_row_get(db, lease_id(pool, *number), false, &run))
            continue;
        run.ticket.awaits = false;
        (void)(reason ? changes_cancel(db, changes, &run.ticket, reason)
                      : changes_revise(db, changes, run.ticket));
    }
}

static void settle(struct db *db, struct changes *changes)
{
    struct pool *pool = db->view->pool;
    struct numbers homeless = runs_without_reservation(db);
    struct need need;
    struct run run;
    bool was_last;

    EACH (number, homeless.at, homeless.n)
        if (run_row_get(db, lease_id(pool, *number), false, &run))
            (void)changes_cancel(db, changes, &run.ticket,
                                 pool_printf(pool, RESERVATION_ENDED, run.ticket.within));
    /* A cancellation makes further needs due. */
    while (need_row_take_due(db, &need, &was_last))
        settle_need(db, changes, need, was_last);
}

/* Returns whether the queue has booked the run while the database was written. */
static bool follow_revision(struct view *view, struct ticket ticket)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    struct error error = view->error;
    struct ticket old;
    struct grant lease;

    if (ticket_load(&view->store, ticket.id, &old, &error) >= 0)
        ticket.slot = old.slot;
    /* Without a ticket it cannot start, until runs_mend() gives it the new one. */
    if (run_directory_is_short(view)) {
        waiter_remove(&view->store, lease_number(ticket.id));
    } else if (lock < 0 || waiter_add(&view->store, &ticket, &error) < 0) {
        log_problem("run %s is out of the queue for now: %s", ticket.id, error.text);
        waiter_remove(&view->store, lease_number(ticket.id));
    }
    return store_load_grant(&view->store, ticket.uid, ticket.id, &lease, &error) >= 0 &&
           lease.state != GRANT_ENDING;
}

/* The entry lets a database that is restored from a backup know not to start the run. */
static void follow_cancellation(struct view *view, const struct cancelled_run *run)
{
    const struct ticket *ticket = &run->ticket;
    struct grant never = {
        .id = ticket->id, .uid = ticket->uid, .user = ticket->user, .start = time(NULL)};
    struct event event = grant_event(view, "cancel", &never, run->reason);
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);

    waiter_remove(&view->store, lease_number(ticket->id));
    (void)journal_event(view->pool, &event, "run %s of %s is cancelled: %s", ticket->id,
                        ticket->user, run->reason);
}

int changes_commit(struct db *db, struct changes *changes)
{
    struct view *view = db->view;

    settle(db, changes);
    bool has_notices = notices_due(db).n;
    if (store_commit(db) < 0)
        return db->result;

    EACH (ticket, changes->revised, changes->n_revised) {
        if (follow_revision(view, *ticket))
            strv_add(view->pool, &changes->leased, ticket->id);
        disk_lock_renew(db->lock);
    }
    EACH (run, changes->cancelled, changes->n_cancelled) {
        follow_cancellation(view, run);
        disk_lock_renew(db->lock);
    }
    if (has_notices)
        (void)mknod(state_path(view, NOTICES_MARKER), S_IFREG | 0600, 0);
    if (has_notices || changes->n_revised)
        gresd_wake(&view->store);
    return 0;
}

int runs_commit(struct db *db)
{
    return changes_commit(db, &(struct changes){0});
}
