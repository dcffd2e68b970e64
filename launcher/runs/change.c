#include "launcher/runs/change.h"

#include "launcher/db/store.h"
#include "launcher/runs/commit.h"
#include "launcher/util/fatal_pool.h"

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
    struct pool *pool = db->view->pool;
    struct run_owner *owners = NULL;
    size_t count = cancellation->ids.n ? 0 : run_owners(db, &owners);
    struct strv ids = {0};

    EACH (range, cancellation->ids.at, cancellation->ids.n) {
        struct numbers waiting = runs_waiting_in(db, *range);
        EACH (number, waiting.at, waiting.n)
            if (id_ranges_find(&cancellation->ids, *number) == range)
                strv_add(pool, &ids, lease_id(pool, *number));
    }
    EACH (owner, owners, count) {
        struct strv own = is_meant(cancellation, owner->uid, owner->user) ? runs_waiting(db, owner)
                                                                          : (struct strv){0};
        EACH_STRING (id, own)
            strv_add(pool, &ids, *id);
    }
    strv_sort(&ids);
    return ids;
}

static void cancel_some(struct db *db, const struct cancellation *cancellation, struct strv ids,
                        struct strv *ret)
{
    struct changes changes = {0};
    struct run run;

    EACH_STRING (id, ids)
        if (run_row_get(db, *id, false, &run) &&
            is_meant(cancellation, run.ticket.uid, run.ticket.user))
            (void)changes_cancel(db, &changes, &run.ticket, cancellation->reason);
    size_t meant = changes.n_cancelled;
    if (changes_commit(db, &changes) < 0)
        return;
    EACH (cancelled, changes.cancelled, meant)
        strv_add(db->view->pool, ret, cancelled->ticket.id);
}

/* A few at a time, so that a disk with little room takes it. No run can begin meanwhile. */
int runs_cancel(struct view *view, const struct cancellation *cancellation, struct strv *ret)
{
    AUTO_DB(db);

    if (store_begin(view, DISK_PATIENCE, &db) < 0)
        return db.result;
    struct strv ids = candidates(&db, cancellation);
    /* The last first, so that neither the queue nor a chain moves up into the gaps. */
    for (size_t left = ids.n; left && db.result >= 0;) {
        size_t count = (size_t)min_of((int64_t)left, BATCH);
        left -= count;
        cancel_some(&db, cancellation, (struct strv){ids.at + left, count}, ret);
        if (left)
            (void)db_begin_again(&db);
    }
    return db.result;
}

int run_extend(struct view *view, const struct ticket *extended)
{
    struct changes changes = {0};
    struct run run;
    AUTO_DB(db);

    (void)store_begin(view, DISK_PATIENCE, &db);
    bool is_known = run_row_get(&db, extended->id, false, &run);
    run.ticket.request.time = extended->request.time;
    run.ticket.extended_by_root |= extended->extended_by_root;
    if (!is_known || !changes_revise(&db, &changes, run.ticket))
        return db.result < 0 ? db.result : 1;
    return changes_commit(&db, &changes) < 0 ? db.result : strv_has(&changes.leased, extended->id);
}

/* Why the run cannot be moved, or NULL. */
static const char *move_ticket(struct run *run, enum move move, bool by_root, int64_t rank)
{
    struct ticket *ticket = &run->ticket;

    if (run->end || run->start)
        return run->end ? "has ended" : "has started";
    if (move == MOVE_UNHOLD && !ticket->held)
        return "is not held";
    if (move == MOVE_UNHOLD && ticket->held == HELD_BY_ROOT && !by_root)
        return "is held by root, who alone can unhold it";

    if (move == MOVE_TO_TOP)
        ticket->rank = rank;
    else if (move == MOVE_UNHOLD)
        ticket->held = NOT_HELD;
    else if (ticket->held != HELD_BY_ROOT)
        ticket->held = by_root ? HELD_BY_ROOT : HELD_BY_USER;
    return NULL;
}

int runs_move(struct view *view, const struct run_owner *owner, const char *list, enum move move,
              const char **ret_moved, struct strv *problems)
{
    struct id_ranges named = id_ranges_of(view->pool, list), moved = {0};
    struct strv words = split(view->pool, list, ","), ids = {0};
    struct changes changes = {0};
    struct numbers numbers;
    struct run run;
    AUTO_DB(db);

    (void)store_begin(view, DISK_PATIENCE, &db);
    int r = runs_named(&db, owner, list, INT64_MAX, &numbers);
    if (r < 0)
        return r;
    /* Higher than any rank so far, with room to keep the order of the list. */
    int64_t top = (db_serial(&db) + 1) * CALL_SIZE_LIMIT;
    EACH (number, numbers.at, numbers.n) {
        const char *id = lease_id(view->pool, *number);
        if (!run_row_get(&db, id, false, &run))
            continue;
        const char *problem =
            move_ticket(&run, move, !owner, top - (id_ranges_find(&named, *number) - named.at));
        if (!problem && changes_revise(&db, &changes, run.ticket))
            strv_add(view->pool, &ids, id);
        else if (problem && (strv_has(&words, id) || (run.ticket.held == HELD_BY_ROOT && !run.end)))
            strv_add(view->pool, problems, pool_printf(view->pool, "run %s %s", id, problem));
    }
    if (changes_commit(&db, &changes) < 0)
        return db.result;
    EACH_STRING (id, ids) {
        if (!strv_has(&changes.leased, *id))
            id_ranges_add(view->pool, &moved, lease_number(*id));
        else if (strv_has(&words, *id))
            strv_add(view->pool, problems, pool_printf(view->pool, "run %s has started", *id));
    }
    *ret_moved = id_ranges_format(view->pool, &moved);
    return 0;
}
