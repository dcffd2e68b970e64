#include "launcher/db/run_rows.h"

#include "launcher/db/history_rows.h"
#include "launcher/records/mark_ending.h"
#include "launcher/state/lasting.h"
#include "launcher/util/fatal_pool.h"

#define ID(id) NUMBER(lease_number(id))

static const char *format_ticket(struct pool *pool, const struct ticket *ticket)
{
    struct text body = {.pool = pool};
    struct ticket plain = *ticket;

    plain.place = 0;
    plain.slot = 0;
    plain.estimate = plain.fits_from = plain.fits_until = 0;
    plain.waits_for = NULL;
    row_write(&body, &ticket_row, &plain);
    return record_seal(&body);
}

static int64_t length_of(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
}

bool run_rows_add(struct db *db, const struct run *model, struct tasks tasks, bool is_local)
{
    FATAL_POOL(pool);
    const struct ticket *ticket = &model->ticket;
    const char *record = format_ticket(&pool, ticket);
    int64_t first = lease_number(ticket->id), count = (int64_t)tasks.n;
    int64_t shared = length_of(record) + length_of(model->log) + length_of(model->directory) +
                     length_of(model->launch) / count;
    AUTO_ROWS insert = db_query(
        db,
        "INSERT OR IGNORE INTO runs (id, position, command, kept, retry_of, batch, uid, user,"
        " is_local, token, state, ticket, log, directory, within, notice, start, boot, gres,"
        " status, until, reason, revision)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        VALUES(TEXT(NULL), TEXT(NULL), TEXT(NULL), TEXT(NULL), TEXT(NULL), NUMBER(first),
               NUMBER(ticket->uid), TEXT(ticket->user), NUMBER(is_local),
               NUMBER_OR_NULL(ticket->token),
               TEXT(model->end     ? "ended"
                    : model->start ? "running"
                                   : "waiting"),
               TEXT(record), TEXT(model->log), TEXT(model->directory),
               NUMBER_OR_NULL(lease_number(ticket->within)), NUMBER_IF(model->notifies, 0),
               NUMBER_OR_NULL(model->start), TEXT(model->boot), TEXT(model->gres),
               NUMBER_IF(model->has_status, model->status), NUMBER_OR_NULL(model->end),
               TEXT(model->reason), NUMBER(ticket->revision)));

    EACH (task, tasks.at, tasks.n) {
        const char *command = or_else(task->line, model->command);
        int64_t number = first + (task - tasks.at);
        db_bind(db, insert,
                VALUES(NUMBER(number), NUMBER(task->index), TEXT(command),
                       NUMBER_IF(!model->end, shared + length_of(command)),
                       NUMBER_OR_NULL(task->retry_of)));
        (void)db_next(db, insert);
        if (db->result < 0 || !sqlite3_changes(db->handle))
            return false;
        if (task->retry_of)
            db_run(db, "UPDATE runs SET retried_as = ? WHERE id = ?",
                   VALUES(NUMBER(number), NUMBER(task->retry_of)));
    }
    if (model->end)
        history_add_run(db, model);
    else
        db_run(db, "INSERT OR REPLACE INTO launches VALUES (?, ?, ?, ?)",
               VALUES(NUMBER(first), NUMBER(first + count - 1),
                      TEXT(strv_join(&pool, &model->limits, ",")),
                      TEXT(or_else(model->launch, ""))));
    return true;
}

bool run_row_add(struct db *db, const struct run *run, bool is_local)
{
    return run_rows_add(db, run, (struct tasks){&(struct task){0}, 1}, is_local);
}

void run_rows_remove(struct db *db, uid_t uid, int64_t token)
{
#define OF_CALL " FROM runs WHERE uid = ?1 AND token = ?2"
    static const char *const steps[] = {
        "UPDATE runs SET retried_as = NULL WHERE id IN (SELECT retry_of" OF_CALL ")",
        "DELETE FROM launches WHERE batch IN (SELECT batch" OF_CALL ")",
        "DELETE FROM needs WHERE batch IN (SELECT batch" OF_CALL ")", "DELETE" OF_CALL};

    EACH (step, steps, ARRAY_SIZE(steps))
        db_run(db, *step, VALUES(NUMBER(uid), NUMBER(token)));
}

static const char *id_or_null(struct db *db, int64_t number)
{
    return number ? lease_id(db->view->pool, number) : NULL;
}

bool run_row_get(struct db *db, const char *id, bool with_launch, struct run *ret)
{
    struct view *view = db->view;
    struct record record;
    AUTO_ROWS row =
        db_query(db,
                 "SELECT ticket, log, start, boot, gres, status, until, reason, limits,"
                 " CASE WHEN ?2 THEN record END, uid, user, command, directory, position,"
                 " kept IS NOT NULL, notice IS NOT NULL, retry_of, retried_as, peak_memory,"
                 " peak_gpu_memory, load_sum, load_seconds, runs.batch, revision, restarts"
                 " FROM runs LEFT JOIN launches ON launches.batch = runs.batch WHERE id = ?1",
                 VALUES(ID(id), NUMBER(with_launch)));

    *ret = (struct run){0};
    if (!db_next(db, row))
        return false;
    *ret = (struct run){.log = or_else(db_text(db, row, 1), ""),
                        .start = sqlite3_column_int64(row, 2),
                        .boot = db_text(db, row, 3),
                        .gres = db_text(db, row, 4),
                        .has_status = sqlite3_column_type(row, 5) != SQLITE_NULL,
                        .status = sqlite3_column_int(row, 5),
                        .end = sqlite3_column_int64(row, 6),
                        .reason = db_text(db, row, 7),
                        .limits = split(view->pool, db_peek(row, 8), ","),
                        .launch = db_text(db, row, 9),
                        .command = db_text(db, row, 12),
                        .directory = db_text(db, row, 13),
                        .index = sqlite3_column_int(row, 14),
                        .is_kept = sqlite3_column_int(row, 15),
                        .notifies = sqlite3_column_int(row, 16),
                        .retry_of = id_or_null(db, sqlite3_column_int64(row, 17)),
                        .retried_as = id_or_null(db, sqlite3_column_int64(row, 18)),
                        .use = {sqlite3_column_int64(row, 19), sqlite3_column_int64(row, 20),
                                sqlite3_column_int64(row, 21), sqlite3_column_int64(row, 22)},
                        .batch = sqlite3_column_int64(row, 23),
                        .restarts = sqlite3_column_int(row, 25)};
    int r = record_parse(view->pool, id, or_else(db_text(db, row, 0), ""), &record, &view->error);
    if (r >= 0)
        r = record_get(&record, &ticket_row, &ret->ticket, &view->error);
    /* Such a run asks for nothing. It can still be ended, and holds up no other. */
    if (r < 0 || !ticket_take_id(&ret->ticket, id))
        ret->ticket = (struct ticket){.id = id,
                                      .uid = (uid_t)sqlite3_column_int64(row, 10),
                                      .user = or_else(db_text(db, row, 11), "?"),
                                      .kind = GRANT_SUBMIT};
    ret->ticket.revision = (unsigned)sqlite3_column_int64(row, 24);
    return true;
}

bool run_row_start(struct db *db, const struct grant *lease)
{
    struct pool *pool = db->view->pool;

    return db_run(db,
                  "UPDATE runs SET state = 'running', lease = ?3, boot = ?4, start = ?5, gres = ?6"
                  " WHERE id = ?1 AND uid = ?2 AND (state = 'waiting' OR state = 'running' AND "
                  "lease = ?3 AND boot = ?4)",
                  VALUES(ID(lease->id), NUMBER(lease->uid), NUMBER(lease->recorded),
                         TEXT(boot_id(pool)), NUMBER(lease->start),
                         TEXT(lease_describe_gres(pool, lease))));
}

/* For an end that no lease brings into the history. */
static bool close_run(struct db *db, const char *id, const char *state, const char *reason,
                      int64_t at)
{
    struct run run;
    bool closed = db_run(db,
                         "UPDATE runs SET state = 'ended', until = max(?3, ifnull(start, 0)), "
                         "reason = ?4 WHERE id = ?1 AND state = ?2",
                         VALUES(ID(id), TEXT(state), NUMBER(at), TEXT(reason)));

    if (closed && run_row_get(db, id, false, &run))
        history_add_run(db, &run);
    return closed;
}

bool run_row_cancel(struct db *db, const char *id, const char *reason, int64_t at)
{
    return close_run(db, id, "waiting", reason, at);
}

bool run_row_set_ticket(struct db *db, struct ticket *ticket)
{
    ticket->revision++;
    return db_run(db,
                  "UPDATE runs SET ticket = ?2, revision = ?3 WHERE id = ?1 AND state = 'waiting'",
                  VALUES(ID(ticket->id), TEXT(format_ticket(db->view->pool, ticket)),
                         NUMBER(ticket->revision)));
}

int run_row_restarts(struct db *db, const char *id)
{
    return (int)db_number(db, "SELECT restarts FROM runs WHERE id = ?", VALUES(ID(id)));
}

void run_row_give_way(struct db *db, const char *id, int64_t recorded, int64_t start)
{
    /* The journal can replay a start, and the end that follows it. */
    db_run(db,
           "UPDATE runs SET state = 'waiting', restarts = restarts + (?2 OR start > yielded_start),"
           " yielded_start = max(start, yielded_start), start = NULL, gres = NULL, lease = NULL"
           " WHERE id = ?1 AND state = 'running' AND (lease = ?2 OR start = ?3)",
           VALUES(ID(id), NUMBER(recorded), NUMBER(start)));
}

void run_row_take_end(struct db *db, const struct ended *ended)
{
    const struct grant *lease = &ended->grant;

    if (!lease_is_preparing(lease) && lease->cause == END_GAVE_WAY) {
        run_row_give_way(db, lease->id, lease->recorded, 0);
        return;
    }
    if (!lease_is_preparing(lease)) {
        db_run(db,
               "UPDATE runs SET state = 'ended', start = ?3, gres = ?4, until = ?5, reason = ?6, "
               "status = ?7, peak_memory = ?, peak_gpu_memory = ?, load_sum = ?, load_seconds = ?"
               " WHERE id = ?1 AND uid = ?2 AND state != 'ended'",
               VALUES(ID(lease->id), NUMBER(lease->uid), NUMBER(lease->start),
                      TEXT(lease_describe_gres(db->view->pool, lease)), NUMBER(ended->at),
                      TEXT(lease->reason), NUMBER_IF(lease->has_status, lease->status),
                      NUMBER(lease->use.peak_memory), NUMBER(lease->use.peak_gpu_memory),
                      NUMBER(lease->use.load_sum), NUMBER(lease->use.load_seconds)));
        return;
    }
    /* The start was committed, but the supervisor never heard of it, or could not go on. */
    db_run(db,
           "UPDATE runs SET state = 'waiting', start = NULL, gres = NULL, lease = NULL WHERE id = "
           "? AND state = 'running' AND lease = ?",
           VALUES(ID(lease->id), NUMBER(lease->recorded)));
    if (end_cancels_run(lease->cause))
        (void)run_row_cancel(db, lease->id, lease->reason, ended->at);
}

void runs_close_lost(struct db *db, const struct strv *leased, int64_t last_alive)
{
    struct pool *pool = db->view->pool;
    AUTO_ROWS rows = db_query(db, "SELECT id, boot IS ? FROM runs WHERE state = 'running'",
                              VALUES(TEXT(boot_id(pool))));
    struct strv lost[2] = {{0}}; /* in an earlier boot, and in this one */

    while (db_next(db, rows)) {
        const char *id = lease_id(pool, sqlite3_column_int64(rows, 0));
        if (!strv_has(leased, id))
            strv_add(pool, &lost[sqlite3_column_int(rows, 1) != 0], id);
    }
    EACH_STRING (id, lost[0])
        (void)close_run(db, *id, "running", NODE_WENT_DOWN, last_alive);
    EACH_STRING (id, lost[1])
        (void)close_run(db, *id, "running", "its lease was lost", last_alive);
}
