#include "launcher/runs/describe.h"

#include "launcher/db/store.h"
#include "launcher/records/mark_ending.h"
#include "launcher/state/all_records.h"

/* A record can need three times as much, and the bus drops a sender of over 32 MiB. */
#define MOST_BYTES (2 << 20)
#define BYTES_OF_A_RUN 500 /* without its longer texts */

static void take_end(struct pool *pool, struct run *run, const struct ended *ended)
{
    const struct grant *lease = &ended->grant;
    bool has_begun = !lease_is_preparing(lease);

    if (run->end || !streq(lease->id, run->ticket.id) || lease->cause == END_GAVE_WAY ||
        (!has_begun && !end_cancels_run(lease->cause)))
        return;
    run->start = has_begun ? lease->start : 0;
    run->gres = has_begun ? lease_describe_gres(pool, lease) : NULL;
    run->end = ended->at;
    run->reason = lease->reason;
    run->has_status = lease->has_status;
    run->status = lease->status;
    run->use = lease->use;
}

static size_t size_of(const struct run *run)
{
    const char *texts[] = {
        run->log,         run->command,      run->directory,        run->reason,
        run->gres,        run->ticket.after, run->ticket.after_any, run->ticket.request.gres,
        run->ticket.quota};
    size_t size = BYTES_OF_A_RUN;

    EACH (text, texts, ARRAY_SIZE(texts))
        size += *text ? strlen(*text) : 0;
    return size;
}

static int find(struct db *db, const struct run_question *question, struct numbers *ret)
{
    const struct run_owner *asker = &question->asker;

    if (question->list)
        return runs_named(db, asker->uid ? asker : NULL, question->list, INT64_MAX, ret);
    *ret = question->recent > 0 ? runs_recent(db, asker, question->recent)
           : question->all_open ? runs_open(db, asker)
                                : runs_newest(db, asker);
    if (db->result < 0 || ret->n || question->all_open || question->recent)
        return db->result;
    return fail(&db->view->error, ENOENT, "you have no submitted run on %s; see gres history",
                db->view->node.name);
}

int runs_describe(struct view *view, const struct run_question *question, struct runs *ret)
{
    struct all_records records;
    struct numbers numbers;
    struct outbox outbox;
    size_t size = 0;
    struct run run;
    AUTO_DB(db);

    *ret = (struct runs){0};
    (void)all_records_load(&view->store, &records, &view->error);
    int r = outbox_load(view, &outbox);
    if (r < 0 || (r = store_read(view, &db)) < 0)
        return r == -ENOENT ? -EIO : r;
    if ((r = find(&db, question, &numbers)) < 0)
        return r;
    EACH (number, numbers.at, numbers.n) {
        if (*number <= question->past ||
            !run_row_get(&db, lease_id(view->pool, *number), false, &run))
            continue;
        if (size > MOST_BYTES)
            return 1;
        EACH (ended, outbox.at, outbox.n)
            take_end(view->pool, &run, ended);
        const struct grant *lease =
            run.start && !run.end ? all_records_find(&records, run.ticket.id) : NULL;
        if (lease) {
            run.use = lease->use;
            run.ticket.request.time = lease->end ? lease->end - lease->start : 0;
        }
        run.limits = (struct strv){0};
        size += size_of(&run);
        *PUSH(view->pool, ret->at, ret->n) = run;
    }
    return db.result;
}
