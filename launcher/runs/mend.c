#include "launcher/runs/mend.h"

#include "launcher/db/calendar_copy.h"
#include "launcher/db/launch_rows.h"
#include "launcher/db/need_rows.h"
#include "launcher/db/store.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/renew_terms.h"
#include "launcher/records/stall_runs.h"
#include "launcher/runs/account.h"
#include "launcher/runs/booking_owners.h"
#include "launcher/runs/change.h"
#include "launcher/runs/commit.h"
#include "launcher/runs/service.h"
#include "launcher/util/fatal_pool.h"

#define MOST_QUEUED 1000 /* in one call, so that other writers get a turn */
#define TRIALS_PER_USER 8

static int list_waiters(struct view *view, struct waiters *ret)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);

    return lock < 0 ? lock : waiters_list(&view->store, ret, &view->error);
}

/* A run that the database does not know at all was submitted after the backup that it came from. */
static void drop_ticket(struct db *db, const char *id)
{
    struct view *view = db->view;
    struct run run, lost = {.log = "/dev/null",
                            .end = time(NULL),
                            .reason = "its command was lost with the store"};

    bool is_known = run_row_get(db, id, false, &run);
    if (is_known && run.ticket.request.yields && !run.end)
        return;
    if (!is_known && ticket_load(&view->store, id, &lost.ticket, &(struct error){0}) >= 0 &&
        run_row_add(db, &lost, false))
        log_problem("run %s of %s has to be submitted again: %s", id, lost.ticket.user,
                    lost.reason);
    if (db->result < 0)
        return;
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    waiter_remove(&view->store, lease_number(id));
}

static int add_ticket(struct db *db, const char *id)
{
    struct view *view = db->view;
    struct run run;

    if (!run_row_get(db, id, false, &run))
        return db->result;
    if (!request_asks(&run.ticket.request) && !run.ticket.within)
        return run_row_cancel(db, id, "its record is damaged", time(NULL)) ? 0 : db->result;
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    return lock < 0 ? lock : waiter_add(&view->store, &run.ticket, &view->error);
}

/* Under the database's lock, so that no run changes its state meanwhile. */
static int mend_tickets(struct view *view, struct run_owner **ret_owners, size_t *ret_count)
{
    struct waiters waiters = {0};
    size_t added = 0;
    AUTO_DB(db);

    /* What the catch-up has changed must be on the disk before a ticket shows it. */
    if (store_begin(view, DISK_PATIENCE, &db) < 0 || runs_commit(&db) < 0 ||
        db_begin_again(&db) < 0)
        return db.result;
    struct strv waiting = runs_waiting(&db, NULL);
    struct strv tickets = names_in(view->pool, "%s", state_path(view, "queue"));
    *ret_count = run_owners(&db, ret_owners);
    int r = db.result < 0 ? db.result : list_waiters(view, &waiters);

    EACH (waiter, waiters.at, waiters.n) {
        const char *id = lease_id(view->pool, waiter->number);
        if (!waiter->asker.pid && !strv_sorted_has(&waiting, id))
            drop_ticket(&db, id);
    }
    struct strv missing = runs_not_queued(&db, &waiters, &tickets);
    for (; r >= 0 && added < MOST_QUEUED && added < missing.n; added++) {
        /* Logins need the rest of /run. */
        if (run_directory_is_short(view)) {
            log_problem("%zu runs wait outside the queue, as %s is nearly full", missing.n - added,
                        view->store.directory);
            break;
        }
        r = add_ticket(&db, missing.at[added]);
        disk_lock_renew(db.lock);
    }
    if (added)
        gresd_wake(&view->store);
    db_note(&db, r);
    launches_expire(&db, time(NULL));
    return db_commit(&db) < 0 ? db.result : added == MOST_QUEUED;
}

/* Returns whether the user's runs may start. */
static bool check_owner(struct view *view, const struct run_owner *owner)
{
    int r = run_account_check(view, owner);

    if (r == -EIDRM) {
        struct cancellation all = {
            .uid = &owner->uid, .user = owner->user, .reason = USER_DELETED, .needs_both = true};
        r = runs_cancel(view, &all, &(struct strv){0});
    }
    if (r < 0)
        stall_put(view, (struct stall){.uid = owner->uid},
                  pool_strdup(view->pool, view->error.text));
    return r >= 0;
}

static void start_trial(struct view *view, int64_t number)
{
    const char *id = lease_id(view->pool, number);
    struct run run;
    AUTO_DB(db);

    bool is_known = db_open_to_read(view, &db) >= 0 && run_row_get(&db, id, false, &run);
    db_close(&db);
    if (is_known && run_service_start_unleased(view, &run, RUN_TRIAL) < 0)
        log_problem("cannot try run %s: %s", id, view->error.text);
}

/* The number of the first run that each stall covers, or 0. */
static int64_t *first_runs(struct view *view, const struct stalls *stalls,
                           const struct waiters *waiters)
{
    int64_t *first = pool_alloc(view->pool, stalls->n, sizeof(*first));

    EACH (waiter, waiters->at, waiters->n) {
        const struct stall *stall = stalls_find(stalls, waiter);
        if (stall && !first[stall - stalls->at])
            first[stall - stalls->at] = waiter->number;
    }
    return first;
}

/* A trial takes no GPU. Of a user's many stalls, each call tries another few. */
static void try_stalls(struct view *view, const struct run_owner *held, size_t n_held)
{
    struct stalls stalls = stalls_list(&view->store);
    struct waiters waiters;

    if (!stalls.n || node_admits_no_runs() || list_waiters(view, &waiters) < 0)
        return;
    const int64_t *first = first_runs(view, &stalls, &waiters);
    for (size_t from = 0, to = 0; from < stalls.n; from = to) {
        uid_t uid = stalls.at[from].uid;
        bool is_held = uid == STALL_OF_EVERYONE;
        while (to < stalls.n && stalls.at[to].uid == uid)
            to++;
        EACH (owner, held, n_held)
            is_held |= owner->uid == uid;
        size_t count = to - from, offset = (size_t)monotonic_usec(), tried = 0;
        for (size_t k = 0; !is_held && k < count; k++) {
            size_t i = from + (offset + k) % count;
            if (!first[i])
                stall_lift(view, stalls.at[i]);
            else if (tried++ < TRIALS_PER_USER)
                start_trial(view, first[i]);
        }
    }
}

int runs_follow_ends(struct view *view)
{
    AUTO_DB(db);

    (void)db_open_to_read(view, &db);
    bool is_due = needs_are_due(&db) || runs_without_reservation(&db).n || notices_due(&db).n;
    db_close(&db);
    if (!is_due)
        return db.result;
    (void)store_begin(view, DISK_PATIENCE, &db);
    return runs_commit(&db);
}

int runs_mend(struct view *view)
{
    struct stall everyone = {.uid = STALL_OF_EVERYONE};
    struct run_owner *owners = NULL, *held = NULL;
    size_t n_owners = 0, n_held = 0;

    int r = store_keep(view, access(stall_path(&view->store, &everyone), F_OK) == 0);
    if (r < 0 || !has_leases(view->node.source))
        return r;
    stall_lift(view, everyone);
    if (calendar_copy_restore(view) < 0 || bookings_check_owners(view) < 0)
        log_problem("%s", view->error.text);
    r = mend_tickets(view, &owners, &n_owners);
    if (r != 0)
        return r;
    EACH (owner, owners, n_owners)
        if (!check_owner(view, owner))
            *PUSH(view->pool, held, n_held) = *owner;
    try_stalls(view, held, n_held);
    return 0;
}
