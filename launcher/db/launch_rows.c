#include "launcher/db/launch_rows.h"

#include "launcher/state/history.h"
#include "launcher/state/runs.h"

#define USER_BYTES_KEPT (INT64_C(1) << 30)
#define MOST_ERASED 200 /* at a time, as erasing needs as much room on the disk as it frees */

#define IS_DUE "notice = 0 AND state = 'ended'"
#define CAN_EXPIRE "runs INDEXED BY runs_to_expire WHERE kept IS NOT NULL AND state = 'ended'"

struct numbers notices_due(struct db *db)
{
    return db_numbers(db,
                      "SELECT min(id) FROM runs INDEXED BY runs_to_notify WHERE " IS_DUE
                      " GROUP BY uid, id % ?",
                      VALUES(NUMBER(NOTICES_AT_ONCE)));
}

bool notice_row_take(struct db *db, int64_t number, int64_t token)
{
    return token && db_run(db,
                           "UPDATE runs SET notice = ?2"
                           " WHERE id = ?1 AND notice IN (0, ?2) AND state = 'ended'",
                           VALUES(NUMBER(number), NUMBER(token)));
}

void notices_drop(struct db *db, uid_t uid, const char *user)
{
    db_run(db, "UPDATE runs SET notice = NULL WHERE uid = ? AND user = ? AND " IS_DUE,
           VALUES(NUMBER(uid), TEXT(user)));
}

static void expire(struct db *db, int64_t number)
{
    db_run(db,
           "UPDATE runs SET kept = NULL, notice = NULL, command = iif(length(command) > ?2,"
           " substr(command, 1, ?2 - 3) || '...', command) WHERE id = ?1",
           VALUES(NUMBER(number), NUMBER(LISTED_LIMIT)));
    db_run(db,
           "DELETE FROM launches WHERE batch = (SELECT batch FROM runs WHERE id = ?)"
           " AND (SELECT id FROM runs WHERE id BETWEEN launches.batch AND last"
           " AND +kept IS NOT NULL ORDER BY id DESC LIMIT 1) IS NULL",
           VALUES(NUMBER(number)));
}

void launches_expire(struct db *db, int64_t now)
{
    int64_t oldest = now - KEPT_DAYS * INT64_C(86400);
    struct numbers users = db_numbers(
        db, "SELECT uid FROM " CAN_EXPIRE " GROUP BY uid HAVING min(until) < ? OR sum(kept) > ?",
        VALUES(NUMBER(oldest), NUMBER(USER_BYTES_KEPT)));

    EACH (uid, users.at, users.n) {
        struct numbers runs = db_numbers(
            db,
            "SELECT id FROM (SELECT id, until, sum(kept) OVER (ORDER BY until DESC, id DESC) AS"
            " newer FROM " CAN_EXPIRE " AND uid = ?) WHERE until < ? OR newer > ?"
            " ORDER BY until LIMIT ?",
            VALUES(NUMBER(*uid), NUMBER(oldest), NUMBER(USER_BYTES_KEPT), NUMBER(MOST_ERASED)));
        EACH (number, runs.at, runs.n)
            expire(db, *number);
    }
}
