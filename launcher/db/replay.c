#include "launcher/db/replay.h"

#include "launcher/db/history_rows.h"
#include "launcher/db/run_rows.h"
#include "launcher/records/disk_lock.h"
#include "launcher/records/log.h"
#include "launcher/records/mark_ending.h"
#include "launcher/state/all_records.h"
#include "launcher/state/lasting.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/journal_reader.h"
#include "pam_gres/base/quantity.h"

void replay_begin(struct db *db)
{
    /* By boot as well, as ids once began anew at each. */
    db_script(db, "CREATE TEMP TABLE granted (id, uid, boot, user, name, gres, usage, start, "
                  "UNIQUE (id, uid, boot))");
}

static void replay_false_start(struct db *db, const struct logged *logged)
{
    db_run(db,
           "UPDATE runs SET state = 'waiting', start = NULL, gres = NULL WHERE id = ? AND "
           "state = 'running' AND start = ? AND boot = ?",
           VALUES(NUMBER(lease_number(logged->entry.id)), NUMBER(logged->entry.start),
                  TEXT(logged->boot)));
}

static void replay_end(struct db *db, const struct logged *logged)
{
    struct history_entry entry = logged->entry;
    bool has_begun = !streq(logged->cause, CAUSE_NOT_BEGUN);

    entry.end = max_of(logged->time, entry.start);
    entry.state = HISTORY_ENDED;
    entry.yields = streq(logged->cause, CAUSE_GAVE_WAY);
    if (has_begun)
        history_add(db, &entry);
    db_run(db, "DELETE FROM granted WHERE id = ? AND uid = ? AND boot = ?",
           VALUES(TEXT(entry.id), NUMBER(entry.uid), TEXT(logged->boot)));
    db_run(db, "DELETE FROM live WHERE id = ? AND uid = ? AND start = ?",
           VALUES(TEXT(entry.id), NUMBER(entry.uid), NUMBER(entry.start)));
    if (entry.yields)
        run_row_give_way(db, entry.id, 0, entry.start);
    else if (has_begun)
        db_run(db,
               "UPDATE runs SET state = 'ended', until = ?3, reason = ?4, status = ?5 WHERE id = "
               "?1 AND uid = ?2 AND state = 'running'",
               VALUES(NUMBER(lease_number(entry.id)), NUMBER(entry.uid), NUMBER(entry.end),
                      TEXT(entry.reason), TEXT(entry.status)));
    else
        replay_false_start(db, logged);
}

void replay_entry(struct db *db, const struct logged *logged)
{
    const struct history_entry *entry = &logged->entry;

    if (streq(logged->event, "end"))
        replay_end(db, logged);
    else if (streq(logged->event, "grant"))
        db_run(db, "INSERT OR REPLACE INTO granted VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               VALUES(TEXT(entry->id), NUMBER(entry->uid), TEXT(logged->boot), TEXT(entry->user),
                      TEXT(entry->name), TEXT(entry->gres), TEXT(entry->usage),
                      NUMBER(entry->start)));
    else if (streq(logged->event, "begin"))
        db_run(db,
               "UPDATE runs SET state = 'running', start = ?3, boot = ?4, gres = ?5 WHERE id = ?1 "
               "AND uid = ?2 AND state = 'waiting'",
               VALUES(NUMBER(lease_number(entry->id)), NUMBER(entry->uid), NUMBER(entry->start),
                      TEXT(logged->boot), TEXT(entry->gres)));
    else if (streq(logged->event, "stall"))
        replay_false_start(db, logged);
    else if (streq(logged->event, "cancel"))
        (void)run_row_cancel(db, entry->id, entry->reason, logged->time);
}

void replay_finish(struct db *db, int64_t (*end_of_boot)(void *data, const char *boot), void *data)
{
    struct view *view = db->view;
    /* The newest first: a reservation is granted again at each boot, and its last one tells. */
    AUTO_ROWS rows = db_query(
        db, "SELECT id, uid, boot, user, name, gres, usage, start FROM granted ORDER BY rowid DESC",
        NO_VALUES);
    struct all_records records;
    struct lasting lasting;
    struct outbox outbox = {0};
    struct strv reserved = {0}, present = {0};

    (void)all_records_load(&view->store, &records, &(struct error){0});
    (void)lasting_load(view, &lasting, &(struct error){0});
    db_note(db, db->result < 0 ? 0 : outbox_load(view, &outbox));
    EACH (kept, lasting.reservations, lasting.n_reservations)
        strv_add(view->pool, &reserved, kept->id);
    EACH_GRANT (grant, &records)
        strv_add(view->pool, &present, grant->id);
    EACH (ended, outbox.at, outbox.n)
        strv_add(view->pool, KIND(&ended->grant)->outlasts_reboot ? &reserved : &present,
                 ended->grant.id);

    while (db_next(db, rows)) {
        const char *id = db_peek(rows, 0), *boot = db_peek(rows, 2);
        bool is_this_boot = streq(boot, boot_id(view->pool));
        int64_t start = sqlite3_column_int64(rows, 7),
                end = is_this_boot ? 0 : end_of_boot(data, boot);
        if (strv_has(&reserved, id) || (is_this_boot && strv_has(&present, id)))
            continue;
        history_add(db, &(struct history_entry){
                            .id = id,
                            .uid = (uid_t)sqlite3_column_int64(rows, 1),
                            .user = db_peek(rows, 3),
                            .name = db_peek(rows, 4),
                            .gres = db_peek(rows, 5),
                            .usage = db_peek(rows, 6),
                            .start = start,
                            .end = end ? max_of(end, start) : 0,
                            .state = end ? HISTORY_REBOOTED : HISTORY_UNKNOWN,
                            .reason = end ? NODE_WENT_DOWN : "the journal does not have its end"});
    }
}

static void replay_current(struct db *db, sd_journal *journal)
{
    FATAL_POOL(pool);
    int64_t uid, start = 0;
    struct logged logged = {journal_field(&pool, journal, "GRES_EVENT"),
                            journal_field(&pool, journal, "GRES_CAUSE"),
                            journal_field(&pool, journal, "_BOOT_ID"),
                            journal_time(journal),
                            {.id = journal_field(&pool, journal, "GRES_GRANT"),
                             .name = journal_field(&pool, journal, "GRES_NAME"),
                             .user = journal_field(&pool, journal, "GRES_USER"),
                             .gres = journal_field(&pool, journal, "GRES_LIST"),
                             .usage = journal_field(&pool, journal, "GRES_USAGE"),
                             .reason = journal_field(&pool, journal, "GRES_REASON"),
                             .status = journal_field(&pool, journal, "GRES_STATUS")}};

    (void)parse_number(journal_field(&pool, journal, "GRES_START"), INT64_MAX, &start);
    if (!logged.boot || !logged.entry.id || !logged.entry.user || !start ||
        !parse_number(journal_field(&pool, journal, "GRES_UID"), UINT32_MAX, &uid))
        return;
    logged.entry.uid = (uid_t)uid;
    logged.entry.start = start;
    replay_entry(db, &logged);
}

static int64_t ask_end_of_boot(void *journal, const char *boot)
{
    FATAL_POOL(pool);

    return journal_end_of_boot(&pool, journal, boot);
}

void journal_replay(struct db *db, int64_t since)
{
    /* Anyone can send such fields, but journald has _UID from the kernel. */
    static const char *const matches[] = {
        "_UID=0",           "GRES_EVENT=end",    "GRES_EVENT=begin",
        "GRES_EVENT=stall", "GRES_EVENT=cancel", "GRES_EVENT=grant"};
    AUTO_JOURNAL sd_journal *journal = NULL;
    uint64_t oldest;

    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (r >= 0 && !since && sd_journal_get_cutoff_realtime_usec(journal, &oldest, NULL) > 0)
        db_run(db, "UPDATE meta SET history_begins = min(history_begins, ?)",
               VALUES(NUMBER((int64_t)oldest / USEC_PER_SEC)));
    /* A database that has been in use knows of the live grants without their entries. */
    for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(matches) - (since != 0); i++)
        r = sd_journal_add_match(journal, matches[i], 0);
    if (r >= 0 && since)
        r = sd_journal_seek_realtime_usec(journal, (uint64_t)(since * USEC_PER_SEC));
    replay_begin(db);
    while (r >= 0 && db->result >= 0 && (r = sd_journal_next(journal)) > 0) {
        replay_current(db, journal);
        disk_lock_renew(db->lock);
    }
    if (r < 0)
        log_problem("the history may lack grants, as the journal does not read: %s", strerror(-r));
    else
        replay_finish(db, ask_end_of_boot, journal);
}
