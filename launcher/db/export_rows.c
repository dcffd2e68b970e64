#include "launcher/db/export_rows.h"

#include "launcher/util/fatal_pool.h"

void export_rows_set(struct db *db, const struct lasting *lasting)
{
    struct pool *pool = db->view->pool;

    if (!db_run(
            db, "UPDATE meta SET export_hash = ?1, last_id = ?2 WHERE export_hash IS NOT ?1",
            VALUES(NUMBER(hash_text(0, lasting_format(pool, lasting))), NUMBER(lasting->last_id))))
        return;
    db_script(db, "DELETE FROM reservations; DELETE FROM drains; DELETE FROM kept_fences");
    EACH (kept, lasting->reservations, lasting->n_reservations)
        db_run(db, "INSERT INTO reservations VALUES (?, ?)",
               VALUES(TEXT(kept->id), TEXT(kept->record)));
    EACH (drain, lasting->drains.at, lasting->drains.n)
        db_run(db, "INSERT INTO drains VALUES (?, ?, ?, ?, ?, ?, ?)",
               VALUES(TEXT(drain->name), NUMBER(drain->index), TEXT(drain->uuid), TEXT(drain->pci),
                      TEXT(strv_join(pool, &drain->files, "\n")), TEXT(drain->reason),
                      NUMBER(drain->since)));
    EACH (fence, lasting->fences, lasting->n_fences)
        db_run(db, "INSERT INTO kept_fences VALUES (?, ?)",
               VALUES(NUMBER(fence->uid), NUMBER(fence->since)));
}

struct lasting export_rows_get(struct db *db)
{
    struct pool *pool = db->view->pool;
    struct lasting lasting = {
        .last_id = db_number(
            db, "SELECT max(last_id, (SELECT ifnull(max(id), 0) FROM runs)) FROM meta", NO_VALUES)};
    AUTO_ROWS reservation = db_query(db, "SELECT id, record FROM reservations", NO_VALUES);
    AUTO_ROWS drain = db_query(
        db, "SELECT name, position, uuid, pci, files, reason, since FROM drains", NO_VALUES);
    AUTO_ROWS fence = db_query(db, "SELECT uid, since FROM kept_fences", NO_VALUES);

    while (db_next(db, reservation))
        *PUSH(pool, lasting.reservations, lasting.n_reservations) =
            (struct kept_reservation){db_text(db, reservation, 0), db_text(db, reservation, 1)};
    while (db_next(db, drain))
        *PUSH(pool, lasting.drains.at, lasting.drains.n) =
            (struct drain){db_text(db, drain, 0),
                           sqlite3_column_int(drain, 1),
                           db_text(db, drain, 2),
                           db_text(db, drain, 3),
                           split(pool, db_peek(drain, 4), "\n"),
                           db_text(db, drain, 5),
                           sqlite3_column_int64(drain, 6)};
    while (db_next(db, fence))
        *PUSH(pool, lasting.fences, lasting.n_fences) = (struct kept_fence){
            (uid_t)sqlite3_column_int64(fence, 0), sqlite3_column_int64(fence, 1)};
    return lasting;
}
