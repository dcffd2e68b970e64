#include "launcher/runs/submit.h"

#include <sys/statvfs.h>

#include "launcher/db/run_rows.h"
#include "launcher/db/store.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/terms.h"
#include "pam_gres/grant/protocol.h"

#define DISK_RESERVE (INT64_C(256) << 20)
#define USER_BYTES_LIMIT (INT64_C(1) << 30)

/* One user's queue must fill neither the disk nor /run, which logins need. */
static int check_room(struct db *db, uid_t uid, const struct run *run)
{
    struct view *view = db->view;
    struct statvfs room;

    if (runs_waiting_size(db, uid) + (int64_t)strlen(run->launch) > USER_BYTES_LIMIT)
        return fail(&view->error, EDQUOT,
                    "the commands and environments of your waiting runs are at the limit of 1 GiB");
    if (run_directory_is_short(view))
        return fail(&view->error, ENOSPC, "%s is nearly full, so no more runs can wait",
                    view->store.directory);
    /* Runs cannot begin, or be cancelled, on a full disk. */
    if (statvfs(view->lasting, &room) == 0 &&
        (int64_t)(room.f_bfree * room.f_frsize) <
            min_of((int64_t)(room.f_blocks * room.f_frsize / 16), DISK_RESERVE))
        return fail(&view->error, ENOSPC, "the disk of %s is full, or nearly", view->lasting);
    return db->result;
}

/* Or after a power cut, another lease could get the run's id. */
static int export_id(struct view *view, const char *id)
{
    struct lasting lasting;
    int r = lasting_load(view, &lasting, &view->error);

    return r < 0 || lasting.last_id >= lease_number(id) ? r : lasting_sync(view, DISK_PATIENCE);
}

int run_submit(struct view *view, struct lease_request *request, struct process_id submitter,
               struct run *run)
{
    uid_t uid = request->ticket.uid;
    AUTO_DB(db);

    int r = store_begin(view, DISK_PATIENCE, &db);
    run->ticket.id = run_with_token(&db, uid, request->ticket.token);
    if (run->ticket.id)
        return 0;
    if (r >= 0)
        r = check_room(&db, uid, run);
    if (r >= 0)
        r = lease_admit(view, request);
    if (r >= 0)
        r = export_id(view, request->ticket.id);
    if (r < 0)
        return r;

    run->ticket = request->ticket;
    if (!run_row_add(&db, run, terms_load(view, uid).local) && db.result >= 0)
        return fail(&view->error, EEXIST, "the id %s is taken" RETRY_ADVICE, run->ticket.id);
    if (!process_alive(submitter))
        return fail(&view->error, ESRCH, "the caller has exited");
    if (store_commit(&db) < 0)
        return db.result;
    /* The commit can have hung for so long that its user gave up. */
    if (!process_alive(submitter) && db_begin_again(&db) >= 0) {
        run_row_remove(&db, run->ticket.id);
        if (store_commit(&db) >= 0)
            return fail(&view->error, ESRCH, "the caller has exited");
    }

    /* The run is accepted. If it gets no ticket now, runs_mend() gives it one. */
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    if (lock < 0 || waiter_add(&view->store, &run->ticket, &view->error) < 0)
        log_problem("run %s is not in the queue yet: %s", run->ticket.id, view->error.text);
    return 0;
}

int run_find_submitted(struct view *view, uid_t uid, int64_t token, const char **ret_id)
{
    AUTO_DB(db);

    (void)db_open_to_read(view, &db);
    *ret_id = run_with_token(&db, uid, token);
    return db.result == -ENOENT ? 0 : db.result;
}
