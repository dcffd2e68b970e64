#include "launcher/runs/change.h"

#include "launcher/db/store.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/mark_ending.h"
#include "launcher/records/queue_index.h"

#define BATCH 200

static bool is_meant(const struct cancellation *cancellation, uid_t uid, const char *user)
{
    bool has_uid = cancellation->uid && *cancellation->uid == uid,
         has_name = streq(cancellation->user, user);

    if (cancellation->needs_both)
        return has_uid && has_name;
    return has_uid || has_name || (!cancellation->uid && !cancellation->user);
}

static struct strv candidates(struct db *db, const struct cancellation *cancellation)
{
    struct run_owner *owners = NULL;
    size_t count = cancellation->ids.n ? 0 : run_owners(db, &owners);
    struct strv ids = cancellation->ids;

    EACH (owner, owners, count) {
        struct strv own = is_meant(cancellation, owner->uid, owner->user) ? runs_waiting(db, owner)
                                                                          : (struct strv){0};
        EACH_STRING (id, own)
            strv_add(db->view->pool, &ids, *id);
    }
    return ids;
}

/* The entry lets a database that is restored from a backup know not to start the run. */
static void drop_ticket(struct view *view, const struct ticket *ticket, const char *reason)
{
    struct grant never = {
        .id = ticket->id, .uid = ticket->uid, .user = ticket->user, .start = time(NULL)};
    struct event event = grant_event(view, "cancel", &never, reason);
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);

    waiter_remove(&view->store, lease_number(ticket->id));
    (void)journal_event(view->pool, &event, "run %s of %s is cancelled: %s", ticket->id,
                        ticket->user, reason);
}

static void cancel_batch(struct db *db, const struct cancellation *cancellation, struct strv ids,
                         struct strv *ret)
{
    struct view *view = db->view;
    struct ticket *cancelled = NULL;
    size_t count = 0;
    struct run run;

    EACH_STRING (id, ids)
        if (run_row_get(db, *id, false, &run) &&
            is_meant(cancellation, run.ticket.uid, run.ticket.user) &&
            run_row_cancel(db, *id, cancellation->reason, time(NULL)))
            *PUSH(view->pool, cancelled, count) = run.ticket;
    if (store_commit(db) < 0)
        return;
    EACH (ticket, cancelled, count) {
        drop_ticket(view, ticket, cancellation->reason);
        strv_add(view->pool, ret, ticket->id);
    }
    disk_lock_renew(db->lock);
}

/* In batches, as erasing needs as much room on the disk as it frees. No run can begin meanwhile. */
int runs_cancel(struct view *view, const struct cancellation *cancellation, struct strv *ret)
{
    AUTO_DB(db);

    if (store_begin(view, DISK_PATIENCE, &db) < 0)
        return db.result;
    struct strv ids = candidates(&db, cancellation);
    /* The last first, so that the queue does not move up into the gaps. */
    for (size_t left = ids.n; left && db.result >= 0;) {
        size_t count = (size_t)min_of((int64_t)left, BATCH);
        left -= count;
        cancel_batch(&db, cancellation, (struct strv){ids.at + left, count}, ret);
        if (left)
            (void)db_begin_again(&db);
    }
    return db.result;
}

/* The queue may have booked it while the database was written. */
static int follow_time(struct view *view, const struct ticket *ticket)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    int r = lock < 0 ? lock : waiter_add(&view->store, ticket, &view->error);
    struct grant lease;

    return r < 0 ? r
                 : store_load_grant(&view->store, ticket->uid, ticket->id, &lease, &view->error) >=
                           0 &&
                       lease.state != GRANT_ENDING;
}

int run_extend(struct view *view, const struct ticket *extended)
{
    struct run run;
    AUTO_DB(db);

    (void)store_begin(view, DISK_PATIENCE, &db);
    bool is_known = run_row_get(&db, extended->id, false, &run);
    struct ticket before = run.ticket;
    run.ticket.request.time = extended->request.time;
    run.ticket.extended_by_root |= extended->extended_by_root;
    if (!is_known || !run_row_set_ticket(&db, &run.ticket))
        return db.result < 0 ? db.result : 1;
    if (store_commit(&db) < 0)
        return db.result;

    int r = follow_time(view, &run.ticket);
    struct error cause = view->error;
    if (r < 0 && db_begin_again(&db) >= 0 && run_row_set_ticket(&db, &before))
        (void)store_commit(&db);
    view->error = cause;
    return r;
}

static void take_end(struct run *run, const struct ended *ended)
{
    const struct grant *lease = &ended->grant;
    bool has_begun = !lease_is_preparing(lease);

    if (run->end || !streq(lease->id, run->ticket.id) ||
        (!has_begun && !end_cancels_run(lease->cause)))
        return;
    run->start = has_begun ? lease->start : 0;
    run->end = ended->at;
    run->reason = lease->reason;
    run->has_status = lease->has_status;
    run->status = lease->status;
}

int run_describe(struct view *view, const struct run_owner *owner, const char *id, struct run *ret)
{
    struct outbox outbox;
    AUTO_DB(db);

    int r = outbox_load(view, &outbox);
    if (r < 0 || (r = store_read(view, &db)) < 0)
        return r == -ENOENT ? -EIO : r;
    id = id ? id : run_newest(&db, owner->uid, owner->user);
    if (!id || !run_row_get(&db, id, false, ret) || ret->ticket.uid != owner->uid ||
        !streq(ret->ticket.user, owner->user))
        return db.result < 0 ? db.result : fail(&view->error, ENOENT, "there is no such run");
    EACH (ended, outbox.at, outbox.n)
        take_end(ret, ended);
    ret->limits = (struct strv){0};
    return 0;
}
