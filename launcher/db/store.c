#include "launcher/db/store.h"

#include "launcher/db/catch_up.h"
#include "launcher/db/export_rows.h"
#include "launcher/db/migrate.h"
#include "launcher/db/replay.h"
#include "launcher/db/run_lists.h"
#include "launcher/db/schema.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/log.h"

#define REPLAY_OVERLAP 60 /* seconds: an end is logged before the database hears of it */
#define TRIAL_PATIENCE (8 * USEC_PER_SEC)

/* /run's note of the last commit. A database that is behind it has been restored from a backup. */
static const struct field serial_fields[] = {{"Serial", FIELD_INT64, 0, NULL}};
static const struct row_type serial_row = RECORD_TYPE("Stored", 1, int64_t, serial_fields);

/* 0 until the first commit since the boot. */
static int64_t noted_serial(const struct view *view)
{
    int64_t serial;

    return row_load(view->pool, state_path(view, "stored"), &serial_row, &serial,
                    &(struct error){0}) < 0
               ? 0
               : serial;
}

static bool is_behind(struct db *db)
{
    int64_t noted = noted_serial(db->view);

    return !noted || noted > db_number(db, "SELECT serial FROM meta", NO_VALUES);
}

int store_mend_export(struct view *view)
{
    struct lasting lasting;
    AUTO_DB(db);

    int damage = lasting_load(view, &lasting, &view->error);
    if (damage >= 0 && access(lasting_path(view, "export"), F_OK) == 0)
        return 0;
    AUTO_FD int lock = disk_lock(view, "export", DISK_PATIENCE);
    damage = lock < 0 ? lock : lasting_load(view, &lasting, &view->error);
    if (damage >= 0)
        return lasting_commit(view, &lasting);
    if (lock < 0 || (damage != -ENOENT && damage != -EINVAL))
        return damage;

    struct error cause = view->error;
    int r = db_open_to_read(view, &db);
    if (r >= 0) {
        log_problem("the export is written anew from the database: %s", cause.text);
        lasting = export_rows_get(&db);
        r = db.result;
    } else if (r == -ENOENT && damage == -ENOENT) {
        r = migrate_read_lasting(view, &lasting);
    }
    return r < 0 ? fail_within(&view->error, r, "%s, and cannot be replaced", cause.text)
                 : lasting_commit(view, &lasting);
}

/* After a restore without a boot, /run knows who waits even if the journal does not. */
static void forget_runs_that_left(struct db *db)
{
    struct view *view = db->view;
    struct strv waiting = runs_waiting(db, NULL);
    struct all_records records;

    (void)all_records_load(&view->store, &records, &(struct error){0});
    EACH_STRING (id, waiting) {
        const struct grant *lease = all_records_find(&records, *id);
        if (lease && !lease_is_preparing(lease))
            (void)run_row_start(db, lease);
        else if (!lease && access(ticket_path(&view->store, *id), F_OK) < 0)
            (void)run_row_cancel(db, *id, "its outcome was lost with the store", time(NULL));
    }
}

static int begin(struct view *view, int64_t patience_usec, struct db *db, struct outbox *ret_outbox)
{
    /* The export comes first: once there is a database, old files no longer go into it. */
    int r = access(lasting_path(view, "export"), F_OK) == 0 ? 0 : store_mend_export(view);

    *ret_outbox = (struct outbox){0};
    if (r < 0)
        return db->result = r;
    if (db_open_to_write(view, patience_usec, db) < 0)
        return db->result;
    bool is_new = !db_version(db);
    if (is_new)
        schema_create(db);
    bool is_restored = !is_new && noted_serial(view) && is_behind(db);
    if (is_new || is_behind(db)) {
        journal_replay(
            db, is_new ? 0 : db_number(db, "SELECT alive FROM meta", NO_VALUES) - REPLAY_OVERLAP);
        past_use_restore(db);
        migrate_runs(db);
        db->was_behind = true;
    }
    catch_up(db, ret_outbox);
    if (is_restored)
        forget_runs_that_left(db);
    return db->result;
}

int store_begin(struct view *view, int64_t patience_usec, struct db *ret)
{
    return begin(view, patience_usec, ret, &(struct outbox){0});
}

int store_commit(struct db *db)
{
    struct view *view = db->view;

    if (db->result < 0 || (!db->was_behind && !sqlite3_total_changes(db->handle)))
        return db_commit(db);
    int64_t serial =
        max_of(db_number(db, "SELECT serial FROM meta", NO_VALUES), noted_serial(view)) + 1;
    db_run(db, "UPDATE meta SET serial = ?, alive = ?", VALUES(NUMBER(serial), NUMBER(time(NULL))));
    if (db_commit(db) < 0)
        return db->result;
    if (db->was_behind)
        migrate_remove_files(view);
    db->was_behind = false;
    (void)row_save(view->pool, state_path(view, "stored"), &serial_row, &serial,
                   &(struct error){0});
    return 0;
}

static int keep_database(struct view *view, int64_t patience_usec, bool must_write)
{
    struct outbox outbox;
    AUTO_DB(db);

    (void)begin(view, patience_usec, &db, &outbox);
    if (must_write)
        db_script(&db, "UPDATE meta SET alive = alive");
    if (store_commit(&db) >= 0)
        outbox_remove(&outbox);
    return db.result;
}

int store_read(struct view *view, struct db *ret)
{
    int r = db_open_to_read(view, ret);

    if (r != -ENOENT && (r < 0 || !is_behind(ret)))
        return r;
    db_close(ret);
    /* If it cannot be written, what it has is still worth reading. */
    int kept = keep_database(view, DISK_PATIENCE, false);
    return r < 0 && kept < 0 ? kept : db_open_to_read(view, ret);
}

static int keep_export(struct view *view, int64_t patience_usec)
{
    int r = store_mend_export(view);

    return r < 0 ? r : lasting_sync(view, patience_usec);
}

int store_keep(struct view *view, bool must_write)
{
    int exported = keep_export(view, DISK_PATIENCE);
    struct error cause = view->error;
    int r = keep_database(view, DISK_PATIENCE, must_write);

    return exported < 0 ? fail(&view->error, -exported, "%s", cause.text) : r;
}

int store_try(struct view *view, bool thorough)
{
    AUTO_DB(db);

    int r = keep_export(view, TRIAL_PATIENCE);
    if (r >= 0)
        r = keep_database(view, TRIAL_PATIENCE, true);
    if (r < 0 || !thorough || db_open_to_read(view, &db) < 0)
        return r < 0 ? r : db.result;

    AUTO_ROWS verdict = db_query(&db, "PRAGMA quick_check(1)", NO_VALUES);
    if (db_next(&db, verdict) && !streq(db_peek(verdict, 0), "ok"))
        return fail(&view->error, EUCLEAN, "the store %s is damaged: SQLite's quick_check fails",
                    lasting_path(view, DB_FILE));
    return db.result;
}
