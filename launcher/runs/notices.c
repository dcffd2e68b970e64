#include "launcher/runs/notices.h"

#include "launcher/db/launch_rows.h"
#include "launcher/db/store.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/runs/account.h"
#include "launcher/runs/commit.h"
#include "launcher/runs/service.h"
#include "launcher/state/terms.h"

static int list_due(struct view *view, struct runs *ret)
{
    AUTO_DB(db);

    (void)db_open_to_read(view, &db);
    struct numbers due = notices_due(&db);
    struct run run;
    EACH (number, due.at, due.n)
        if (run_row_get(&db, lease_id(view->pool, *number), false, &run))
            *PUSH(view->pool, ret->at, ret->n) = run;
    return db.result;
}

static void drop_notices(struct view *view, const struct run_owner *owner)
{
    AUTO_DB(db);

    (void)store_begin(view, DISK_PATIENCE, &db);
    notices_drop(&db, owner->uid, owner->user);
    (void)store_commit(&db);
}

static void start(struct view *view, struct run *run)
{
    const struct ticket *ticket = &run->ticket;
    struct run_owner owner = {ticket->uid, ticket->user, terms_load(view, ticket->uid).local};

    /* Once the lease is gone, the log is complete. */
    if (access(store_user_path(&view->store, ticket->uid, "grant.", ticket->id), F_OK) == 0 ||
        systemd_has_loaded(view, run_notice_unit(view->pool, ticket->uid, ticket->id)))
        return;
    int r = run_account_check(view, &owner);
    if (r == -EIDRM)
        drop_notices(view, &owner);
    if (r >= 0 && run_service_start_unleased(view, run, RUN_NOTIFIER) < 0)
        log_problem("the notice of run %s has not started: %s", ticket->id, view->error.text);
}

int notices_start(struct view *view, uint32_t *ret_stamp)
{
    struct runs due = {0};

    (void)unlink(state_path(view, NOTICES_MARKER));
    int r = list_due(view, &due);
    *ret_stamp = 0;
    EACH (run, due.at, r < 0 ? 0 : due.n) {
        *ret_stamp = hash_text(*ret_stamp, run->ticket.id) | 1;
        if (!node_admits_no_runs())
            start(view, run);
    }
    return r;
}

int notice_take(struct view *view, uid_t uid, const char *id, int64_t token, struct run *ret)
{
    AUTO_DB(db);

    (void)store_begin(view, DISK_PATIENCE, &db);
    if (run_row_get(&db, id, true, ret) && ret->ticket.uid == uid &&
        notice_row_take(&db, lease_number(id), token))
        return store_commit(&db);
    return db.result < 0 ? db.result
                         : fail(&view->error, ENOENT, "run %s has no notice that is due", id);
}
