#include "launcher/db/need_rows.h"

void need_row_add(struct db *db, struct need need)
{
    db_run(db, "INSERT OR IGNORE INTO needs VALUES (?, ?, ?, 0)",
           VALUES(NUMBER(need.batch.first), NUMBER(need.run), NUMBER(need.must_succeed)));
}

int64_t needs_count(struct db *db, uid_t uid)
{
    return db_number(db,
                     "SELECT count(*) FROM needs CROSS JOIN runs ON id = needs.batch WHERE uid = ?",
                     VALUES(NUMBER(uid)));
}

bool needs_are_due(struct db *db)
{
    return db_number(db, "SELECT 1 FROM needs WHERE is_due", NO_VALUES);
}

bool need_row_take_due(struct db *db, struct need *ret, bool *ret_was_last)
{
    AUTO_ROWS row =
        db_query(db,
                 "SELECT batch, ifnull(last, batch), run, must_succeed FROM needs"
                 " LEFT JOIN launches USING (batch) WHERE is_due ORDER BY batch LIMIT 1",
                 NO_VALUES);

    if (!db_next(db, row))
        return false;
    *ret = (struct need){{sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)},
                         sqlite3_column_int64(row, 2),
                         sqlite3_column_int(row, 3)};
    (void)sqlite3_reset(row);
    db_run(db, "DELETE FROM needs WHERE batch = ? AND run = ?",
           VALUES(NUMBER(ret->batch.first), NUMBER(ret->run)));
    *ret_was_last =
        !db_number(db, "SELECT 1 FROM needs WHERE batch = ?", VALUES(NUMBER(ret->batch.first)));
    return true;
}

void needs_drop(struct db *db, int64_t batch)
{
    db_run(db, "DELETE FROM needs WHERE batch = ?", VALUES(NUMBER(batch)));
}

struct numbers runs_without_reservation(struct db *db)
{
    return db_numbers(db,
                      "SELECT id FROM runs INDEXED BY runs_by_reservation"
                      " WHERE within IS NOT NULL AND state = 'waiting'"
                      " AND 'L' || within NOT IN (SELECT id FROM live)",
                      NO_VALUES);
}
