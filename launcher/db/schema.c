#include "launcher/db/schema.h"

/* Times are seconds since the epoch. A column named `record` or `ticket` has the format of /run. */
static const char schema[] =
    /* One row. `serial` counts the commits, and `alive` is the time of the last. */
    "CREATE TABLE meta (serial INTEGER NOT NULL, alive INTEGER NOT NULL, boot TEXT,"
    " history_begins INTEGER NOT NULL, last_id INTEGER NOT NULL, export_hash INTEGER);"

    /*
     * `batch` is the first of the runs that were submitted together, and `position` the index in
     * their array. `lease` is the Recorded= of the lease in which the run began. `kept` is the
     * bytes that count against its user until its launch expires, and NULL from then on.
     * `yielded_start` is the last start that `restarts` has counted.
     */
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, user TEXT NOT NULL,"
    " is_local INTEGER NOT NULL, token INTEGER,"
    /* With IN, SQLite would build a table of the three words for each row that it checks. */
    " state TEXT NOT NULL CHECK (state = 'waiting' OR state = 'running' OR state = 'ended'),"
    " ticket TEXT NOT NULL, revision INTEGER NOT NULL, log TEXT NOT NULL, kept INTEGER,"
    " start INTEGER, boot TEXT, lease INTEGER, gres TEXT, status INTEGER, until INTEGER,"
    " reason TEXT, batch INTEGER NOT NULL, position INTEGER, command TEXT, directory TEXT,"
    " within INTEGER, notice INTEGER, retry_of INTEGER, retried_as INTEGER, peak_memory INTEGER,"
    " peak_gpu_memory INTEGER, load_sum INTEGER, load_seconds INTEGER,"
    " restarts INTEGER NOT NULL DEFAULT 0, yielded_start INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX runs_by_token ON runs (uid, token);"
    "CREATE INDEX runs_by_user ON runs (uid, id);"
    "CREATE INDEX runs_by_state ON runs (state, uid, user, is_local, revision, kept);"
    "CREATE INDEX runs_by_reservation ON runs (within)"
    " WHERE within IS NOT NULL AND state = 'waiting';"
    "CREATE INDEX runs_to_expire ON runs (uid, until, kept)"
    " WHERE kept IS NOT NULL AND state = 'ended';"
    /* `notice` is 0 until a notifier has fetched the notice, and then that notifier's token. */
    "CREATE INDEX runs_to_notify ON runs (uid) WHERE notice = 0 AND state = 'ended';"

    /* A batch's command and environment, which can hold secrets and so expire with its runs. */
    "CREATE TABLE launches (batch INTEGER PRIMARY KEY, last INTEGER NOT NULL, limits TEXT,"
    " record TEXT NOT NULL);"

    /* The runs that a batch waits for. A row is due from its run's end until that is acted on. */
    "CREATE TABLE needs (batch INTEGER NOT NULL, run INTEGER NOT NULL,"
    " must_succeed INTEGER NOT NULL, is_due INTEGER NOT NULL, PRIMARY KEY (batch, run));"
    "CREATE INDEX needs_by_run ON needs (run);"
    "CREATE INDEX needs_that_are_due ON needs (batch) WHERE is_due;"
    "CREATE TRIGGER wake_needs AFTER UPDATE OF state ON runs WHEN new.state = 'ended'"
    " BEGIN UPDATE needs SET is_due = 1 WHERE run = new.id; END;"

    /* The grants that are over. `span` is the number of bits of the duration: see history_rows.c.
     */
    "CREATE TABLE history (id TEXT NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL, name TEXT,"
    " gres TEXT, usage TEXT, start INTEGER NOT NULL, until INTEGER, state TEXT NOT NULL,"
    " reason TEXT, status INTEGER, span INTEGER NOT NULL, command TEXT, yields INTEGER,"
    " load INTEGER);"
    "CREATE UNIQUE INDEX history_by_grant ON history (start, id, uid);"
    "CREATE INDEX history_by_span ON history (span, start);"

    /* The grants that were live at the last commit, for the history after a power cut. */
    "CREATE TABLE live (id TEXT NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL, name TEXT,"
    " gres TEXT, usage TEXT, start INTEGER NOT NULL, outlasts_reboot INTEGER NOT NULL,"
    " command TEXT, yields INTEGER, load INTEGER, PRIMARY KEY (id, uid));"
    /* An end that is lost, or that only the journal has, comes without the command. */
    "CREATE TRIGGER keep_command AFTER DELETE ON live WHEN old.command IS NOT NULL BEGIN"
    " UPDATE history SET command = old.command"
    " WHERE start = old.start AND id = old.id AND uid = old.uid; END;"

    "CREATE TABLE past_use (uid INTEGER PRIMARY KEY, used INTEGER NOT NULL, at INTEGER NOT NULL,"
    " last_start INTEGER NOT NULL);"

    /* These three have what the export has, and replace one that is lost. */
    "CREATE TABLE reservations (id TEXT NOT NULL, record TEXT NOT NULL);"
    "CREATE TABLE drains (name TEXT NOT NULL, position INTEGER NOT NULL, uuid TEXT, pci TEXT,"
    " files TEXT, reason TEXT NOT NULL, since INTEGER);"
    "CREATE TABLE kept_fences (uid INTEGER NOT NULL, since INTEGER);"
    /* The same for the calendar, in one row. */
    "CREATE TABLE calendar (record TEXT NOT NULL);";

void schema_create(struct db *db)
{
    db_script(db, schema);
    db_run(db, "INSERT INTO meta VALUES (0, ?1, NULL, ?1, 0, NULL)", VALUES(NUMBER(time(NULL))));
    db_script(db, pool_printf(db->view->pool, "PRAGMA user_version = %d", SCHEMA_VERSION));
}
