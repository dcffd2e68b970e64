#include "launcher/db/catch_up.h"

#include "launcher/db/calendar_copy.h"
#include "launcher/db/export_rows.h"
#include "launcher/db/history_rows.h"
#include "launcher/db/run_rows.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/lease_commands.h"
#include "launcher/records/lock.h"
#include "launcher/records/past_use.h"

void live_row_add(struct db *db, const struct grant *grant)
{
    struct history_entry entry = history_entry_of(db->view->pool, grant, 0);

    db_run(db, "INSERT OR REPLACE INTO live VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           VALUES(TEXT(entry.id), NUMBER(entry.uid), TEXT(entry.user), TEXT(entry.name),
                  TEXT(entry.gres), TEXT(entry.usage), NUMBER(entry.start),
                  NUMBER(KIND(grant)->outlasts_reboot), TEXT(lease_command(db->view, grant)),
                  NUMBER(entry.yields), NUMBER_IF(entry.has_load, entry.load)));
}

static void live_row_remove(struct db *db, const char *id, uid_t uid)
{
    db_run(db, "DELETE FROM live WHERE id = ? AND uid = ?", VALUES(TEXT(id), NUMBER(uid)));
}

/* A grant that is gone without a word counts until the database last saw it. */
static void close_lost_grants(struct db *db, const struct strv *present, bool has_rebooted,
                              int64_t last_alive)
{
    AUTO_ROWS rows = db_query(
        db,
        "SELECT id, uid, user, name, gres, usage, start, outlasts_reboot, yields, load FROM live",
        NO_VALUES);
    struct history_entry *lost = NULL;
    size_t count = 0;

    while (db_next(db, rows)) {
        const char *id = or_else(db_text(db, rows, 0), "");
        int64_t start = sqlite3_column_int64(rows, 6);
        if (strv_has(present, id) && (!has_rebooted || sqlite3_column_int(rows, 7)))
            continue;
        *PUSH(db->view->pool, lost, count) = (struct history_entry){
            .id = id,
            .uid = (uid_t)sqlite3_column_int64(rows, 1),
            .user = db_text(db, rows, 2),
            .name = db_text(db, rows, 3),
            .gres = db_text(db, rows, 4),
            .usage = db_text(db, rows, 5),
            .start = start,
            .yields = sqlite3_column_int(rows, 8),
            .has_load = sqlite3_column_type(rows, 9) != SQLITE_NULL,
            .load = sqlite3_column_int(rows, 9),
            .end = max_of(last_alive, start),
            .state = has_rebooted ? HISTORY_REBOOTED : HISTORY_ENDED,
            .reason = has_rebooted ? NODE_WENT_DOWN : "its end was not recorded"};
    }
    EACH (entry, lost, count) {
        history_add(db, entry);
        live_row_remove(db, entry->id, entry->uid);
    }
}

/* The ids of the grants that have a record, that have just ended, or that are yet to be restored.
 */
static struct strv ids_present(struct view *view, const struct all_records *records,
                               const struct outbox *outbox, const struct lasting *pending)
{
    struct strv ids = {0};

    EACH (holdings, records->users, records->n_users)
        strv_add_except(view->pool, &ids, &holdings->damaged_ids, &(struct strv){0});
    EACH_GRANT (grant, records)
        strv_add(view->pool, &ids, grant->id);
    EACH (ended, outbox->at, outbox->n)
        strv_add(view->pool, &ids, ended->grant.id);
    EACH (kept, pending->reservations, pending->n_reservations)
        strv_add(view->pool, &ids, kept->id);
    return ids;
}

void catch_up_with_end(struct db *db, const struct ended *ended)
{
    const struct grant *grant = &ended->grant;
    struct history_entry entry = history_entry_of(db->view->pool, grant, ended->at);

    entry.command = ended->command;
    if (grant_has_history(grant))
        history_replace(db, &entry);
    live_row_remove(db, grant->id, grant->uid);
    if (KIND(grant)->supervised)
        run_row_take_end(db, ended);
}

void past_use_keep(struct db *db, const struct all_records *records, uid_t uid)
{
    struct past_use use = past_use_load(db->view, uid);

    EACH_GRANT (grant, records)
        if (grant->uid == uid && KIND(grant)->is_lease && grant_has_history(grant))
            past_use_add(&use, grant);
    if (use.used)
        db_run(db, "INSERT OR REPLACE INTO past_use VALUES (?, ?, ?, ?)",
               VALUES(NUMBER(uid), NUMBER(use.used),
                      NUMBER((use.at + clock_epoch()) / USEC_PER_SEC), NUMBER(use.last_start)));
}

void past_use_restore(struct db *db)
{
    struct view *view = db->view;
    AUTO_ROWS rows = db_query(db, "SELECT uid, used, min(at, ?), last_start FROM past_use",
                              VALUES(NUMBER(time(NULL))));

    while (db_next(db, rows)) {
        uid_t uid = (uid_t)sqlite3_column_int64(rows, 0);
        struct past_use kept = past_use_fade(
            (struct past_use){sqlite3_column_int64(rows, 1),
                              sqlite3_column_int64(rows, 2) * USEC_PER_SEC - clock_epoch(),
                              sqlite3_column_int64(rows, 3)});
        AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
        /* Not their sum, as this can be repeated. */
        if (kept.used > past_use_load(view, uid).used)
            past_use_save(view, uid, &kept);
    }
}

void catch_up(struct db *db, struct outbox *ret)
{
    struct view *view = db->view;
    int64_t last_alive = db_number(db, "SELECT alive FROM meta", NO_VALUES);
    bool has_rebooted = db_run(db, "UPDATE meta SET boot = ?1 WHERE boot IS NOT ?1",
                               VALUES(TEXT(boot_id(view->pool))));
    /* Looked at before the records, which have the reservations once the marker is there. */
    bool is_restored = access(state_path(view, RESTORED), F_OK) == 0;
    struct all_records records = {0};
    struct lasting lasting;

    *ret = (struct outbox){0};
    if (db->result >= 0)
        db_note(db, all_records_load(&view->store, &records, &view->error));
    if (db->result >= 0)
        db_note(db, outbox_load(view, ret));
    if (lasting_load(view, &lasting, &(struct error){0}) >= 0)
        export_rows_set(db, &lasting);
    else
        lasting = export_rows_get(db);
    calendar_copy_keep(db);

    struct strv present =
        ids_present(view, &records, ret, is_restored ? &(struct lasting){0} : &lasting);
    close_lost_grants(db, &present, has_rebooted, last_alive);
    runs_close_lost(db, &present, last_alive);
    EACH (ended, ret->at, ret->n)
        catch_up_with_end(db, ended);
    EACH_GRANT (grant, &records) {
        if (outbox_has(ret, grant))
            continue;
        /* A shutdown can stop gresd between a supervisor's last word and the end of its lease. */
        if (grant->state == GRANT_ENDING && (grant->has_status || lease_is_preparing(grant)))
            catch_up_with_end(db, &(struct ended){.grant = *grant, .at = time(NULL)});
        else if (grant_has_history(grant))
            live_row_add(db, grant);
    }

    if (view->policy.everyone.of[SET_QUEUE].value != QUEUE_FAIR)
        return;
    EACH (ended, ret->at, ret->n)
        past_use_keep(db, &records, ended->grant.uid);
    EACH (holdings, records.users, records.n_users)
        if (holdings->n_grants)
            past_use_keep(db, &records, holdings->uid);
}
