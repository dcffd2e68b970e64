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
    plain.estimate = 0;
    plain.waits_for = NULL;
    row_write(&body, &ticket_row, &plain);
    return record_seal(&body);
}

bool run_row_add(struct db *db, const struct run *run, bool is_local)
{
    FATAL_POOL(pool);
    const struct ticket *ticket = &run->ticket;
    const char *launch = or_else(run->launch, "");
    const char *state = run->end ? "ended" : run->start ? "running" : "waiting";

    bool added = db_run(
        db, "INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, ?, ?)",
        VALUES(ID(ticket->id), NUMBER(ticket->uid), TEXT(ticket->user), NUMBER(is_local),
               NUMBER_OR_NULL(ticket->token), TEXT(state), TEXT(format_ticket(&pool, ticket)),
               TEXT(run->log), NUMBER((int64_t)strlen(launch)), NUMBER_OR_NULL(run->start),
               TEXT(run->boot), TEXT(run->gres), NUMBER_IF(run->has_status, run->status),
               NUMBER_OR_NULL(run->end), TEXT(run->reason)));
    if (added && !run->end)
        db_run(db, "INSERT OR REPLACE INTO launches VALUES (?, ?, ?)",
               VALUES(ID(ticket->id), TEXT(strv_join(&pool, &run->limits, ",")), TEXT(launch)));
    if (added && run->end)
        history_add_run(db, run);
    return added;
}

void run_row_remove(struct db *db, const char *id)
{
    db_run(db, "DELETE FROM runs WHERE id = ?", VALUES(ID(id)));
    db_run(db, "DELETE FROM launches WHERE run = ?", VALUES(ID(id)));
}

bool run_row_get(struct db *db, const char *id, bool with_launch, struct run *ret)
{
    struct view *view = db->view;
    struct record record;
    AUTO_ROWS row = db_query(db,
                             "SELECT ticket, log, start, boot, gres, status, until, reason, limits,"
                             " CASE WHEN ?2 THEN record END, uid, user FROM runs LEFT JOIN "
                             "launches ON run = id WHERE id = ?1",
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
                        .launch = db_text(db, row, 9)};
    int r = record_parse(view->pool, id, or_else(db_text(db, row, 0), ""), &record, &view->error);
    if (r >= 0)
        r = record_get(&record, &ticket_row, &ret->ticket, &view->error);
    /* Such a run asks for nothing. It can still be ended, and holds up no other. */
    if (r < 0 || !streq(ret->ticket.id, id) || !ret->ticket.user)
        ret->ticket = (struct ticket){.id = id,
                                      .uid = (uid_t)sqlite3_column_int64(row, 10),
                                      .user = or_else(db_text(db, row, 11), "?"),
                                      .kind = GRANT_SUBMIT};
    return true;
}

static const char *id_or_null(struct db *db, int64_t number)
{
    return number ? lease_id(db->view->pool, number) : NULL;
}

const char *run_with_token(struct db *db, uid_t uid, int64_t token)
{
    return id_or_null(db, db_number(db, "SELECT id FROM runs WHERE uid = ? AND token = ?",
                                    VALUES(NUMBER(uid), NUMBER(token))));
}

const char *run_newest(struct db *db, uid_t uid, const char *user)
{
    return id_or_null(
        db, db_number(db, "SELECT id FROM runs WHERE uid = ? AND user = ? ORDER BY id DESC",
                      VALUES(NUMBER(uid), TEXT(user))));
}

int64_t runs_waiting_size(struct db *db, uid_t uid)
{
    return db_number(db, "SELECT sum(size) FROM runs WHERE state = 'waiting' AND uid = ?",
                     VALUES(NUMBER(uid)));
}

size_t run_owners(struct db *db, struct run_owner **ret)
{
    AUTO_ROWS rows = db_query(
        db, "SELECT uid, user, max(is_local) FROM runs WHERE state = 'waiting' GROUP BY uid, user",
        NO_VALUES);
    size_t count = 0;

    *ret = NULL;
    while (db_next(db, rows))
        *PUSH(db->view->pool, *ret, count) =
            (struct run_owner){(uid_t)sqlite3_column_int64(rows, 0), db_text(db, rows, 1),
                               sqlite3_column_int(rows, 2)};
    return count;
}

struct strv runs_waiting(struct db *db, const struct run_owner *owner)
{
    AUTO_ROWS rows =
        db_query(db,
                 "SELECT id FROM runs WHERE state = 'waiting' AND (?2 IS NULL OR uid = ?1 AND user "
                 "= ?2) ORDER BY +id",
                 VALUES(NUMBER(owner ? owner->uid : 0), TEXT(owner ? owner->user : NULL)));
    struct strv ids = {0};

    while (db_next(db, rows))
        strv_add(db->view->pool, &ids, lease_id(db->view->pool, sqlite3_column_int64(rows, 0)));
    return ids;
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
                         TEXT(grant_describe_gres(pool, lease))));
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

bool run_row_set_ticket(struct db *db, const struct ticket *ticket)
{
    return db_run(db, "UPDATE runs SET ticket = ?2 WHERE id = ?1 AND state = 'waiting'",
                  VALUES(ID(ticket->id), TEXT(format_ticket(db->view->pool, ticket))));
}

void run_row_take_end(struct db *db, const struct ended *ended)
{
    const struct grant *lease = &ended->grant;

    if (!lease_is_preparing(lease)) {
        db_run(db,
               "UPDATE runs SET state = 'ended', start = ?3, gres = ?4, until = ?5, reason = ?6, "
               "status = ?7"
               " WHERE id = ?1 AND uid = ?2 AND state != 'ended'",
               VALUES(ID(lease->id), NUMBER(lease->uid), NUMBER(lease->start),
                      TEXT(grant_describe_gres(db->view->pool, lease)), NUMBER(ended->at),
                      TEXT(lease->reason), NUMBER_IF(lease->has_status, lease->status)));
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
