#include "launcher/runs/submit.h"

#include <sys/statvfs.h>

#include "launcher/db/store.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/queue_index.h"
#include "launcher/runs/chain.h"
#include "launcher/state/terms.h"
#include "pam_gres/grant/protocol.h"

#define DISK_RESERVE (INT64_C(256) << 20)
#define USER_BYTES_LIMIT (INT64_C(1) << 30)

/* One user's queue must fill neither the disk nor /run, which logins need. */
static int check_room(struct db *db, uid_t uid)
{
    struct view *view = db->view;
    struct statvfs room;

    if (runs_size(db, uid, false) > USER_BYTES_LIMIT)
        return fail(&view->error, EDQUOT,
                    "the commands and environments of your waiting runs are at the limit of 1 GiB");
    /* launches_expire() erases only so much at a time. */
    if (runs_size(db, uid, true) > 2 * USER_BYTES_LIMIT)
        return fail(&view->error, EDQUOT,
                    "your ended runs take over 2 GiB; submit again once the oldest are erased");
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

/* Or after a power cut, another lease could get a run's id. */
static int export_ids(struct view *view, int64_t last)
{
    struct lasting lasting;
    int r = lasting_load(view, &lasting, &view->error);

    return r < 0 || lasting.last_id >= last ? r : lasting_sync(view, DISK_PATIENCE);
}

void intake_close(struct intake *intake)
{
    db_close(&intake->db);
}

int intake_begin(struct view *view, const struct lease_request *draft, struct intake *intake,
                 const char **ret_ids)
{
    const struct ticket *ticket = &draft->ticket;

    intake->draft = *draft;
    intake->owner =
        (struct run_owner){ticket->uid, ticket->user, terms_load(view, ticket->uid).local};
    (void)store_begin(view, DISK_PATIENCE, &intake->db);
    *ret_ids = runs_with_token(&intake->db, ticket->uid, ticket->token);
    return intake->db.result;
}

static void take_wishes(struct ticket *ticket, const struct ticket *model)
{
    ticket->asker = (struct process_id){0};
    ticket->request = model->request;
    ticket->site = model->site;
    ticket->most_at_once = model->most_at_once;
    ticket->after = model->after;
    ticket->after_any = model->after_any;
    ticket->within = model->within;
}

int intake_add(struct intake *intake, const struct run *model, struct tasks tasks)
{
    struct db *db = &intake->db;
    struct view *view = db->view;
    struct lease_request request = intake->draft;
    struct ticket *ticket = &request.ticket;
    struct task only = {.retry_of = lease_number(model->retry_of)};
    struct chain chain;

    take_wishes(ticket, &model->ticket);
    request.count = tasks.n;
    if (!request_asks(&ticket->request) && !ticket->within)
        return fail(&view->error, EINVAL, "the request asks for nothing");
    int r = chain_resolve(db, &intake->owner, model->batch, ticket, &chain);
    if (r < 0 || (r = lease_admit(view, &request)) < 0)
        return r;

    intake->draft.warning = or_else(intake->draft.warning, request.warning);
    struct id_range ids = id_range_of(ticket->id);
    ids.last += tasks.n ? (int64_t)tasks.n - 1 : 0;
    ticket->array = tasks.n ? id_range_format(view->pool, ids) : NULL;
    ticket->most_at_once = tasks.n ? ticket->most_at_once : 0;

    struct run run = *model;
    run.ticket = *ticket;
    if (!run_rows_add(db, &run, tasks.n ? tasks : (struct tasks){&only, 1},
                      intake->owner.is_local) &&
        db->result >= 0)
        db_note(db, fail(&view->error, EEXIST, "the id %s is taken" RETRY_ADVICE, ticket->id));
    chain_add(db, &chain, ids);
    *PUSH(view->pool, intake->batches, intake->n_batches) = *ticket;
    for (int64_t number = ids.first; number <= ids.last; number++, intake->draft.admitted++)
        id_ranges_add(view->pool, &intake->ids, number);
    disk_lock_renew(db->lock);
    return db->result;
}

int intake_commit(struct intake *intake, struct process_id submitter, const char **ret_ids)
{
    struct db *db = &intake->db;
    struct view *view = db->view;

    int r = db->result < 0 ? db->result : check_room(db, intake->owner.uid);
    if (r >= 0)
        r = export_ids(view, intake->ids.at[intake->ids.n - 1].last);
    if (r < 0)
        return r;
    if (!process_alive(submitter))
        return fail(&view->error, ESRCH, "the caller has exited");
    if (store_commit(db) < 0)
        return db->result;
    /* The commit can have hung for so long that its user gave up. */
    if (!process_alive(submitter) && db_begin_again(db) >= 0) {
        run_rows_remove(db, intake->owner.uid, intake->draft.ticket.token);
        if (store_commit(db) >= 0)
            return fail(&view->error, ESRCH, "the caller has exited");
    }

    /* The runs are accepted. If one gets no ticket now, runs_mend() gives it one. */
    *ret_ids = id_ranges_format(view->pool, &intake->ids);
    EACH (first, intake->batches, intake->n_batches) {
        AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
        if (lock < 0 || waiters_add_array(&view->store, first, &view->error) < 0)
            log_problem("run %s is not in the queue yet: %s", or_else(first->array, first->id),
                        view->error.text);
    }
    return 0;
}

int runs_submit(struct view *view, struct lease_request *draft, struct process_id submitter,
                const struct run *model, struct tasks tasks, const char **ret_ids)
{
    AUTO_INTAKE(intake);

    int r = intake_begin(view, draft, &intake, ret_ids);
    if (r < 0 || *ret_ids)
        return r;
    r = intake_add(&intake, model, tasks);
    draft->warning = intake.draft.warning;
    return r < 0 ? r : intake_commit(&intake, submitter, ret_ids);
}

int runs_find_submitted(struct view *view, uid_t uid, int64_t token, const char **ret_ids)
{
    AUTO_DB(db);

    (void)db_open_to_read(view, &db);
    *ret_ids = runs_with_token(&db, uid, token);
    return db.result == -ENOENT ? 0 : db.result;
}
