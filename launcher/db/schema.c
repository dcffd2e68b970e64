#include "launcher/db/schema.h"

/* Times are seconds since the epoch. A column named `record` or `ticket` has the format of /run. */
static const char schema[] =
    /* One row. `serial` counts the commits, and `alive` is the time of the last. */
    "CREATE TABLE meta (serial INTEGER NOT NULL, alive INTEGER NOT NULL, boot TEXT,"
    " history_begins INTEGER NOT NULL, last_id INTEGER NOT NULL, export_hash INTEGER);"

    /* `lease` is the Recorded= of the lease in which the run began. */
    "CREATE TABLE runs (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, user TEXT NOT NULL,"
    " is_local INTEGER NOT NULL, token INTEGER,"
    " state TEXT NOT NULL CHECK (state IN ('waiting', 'running', 'ended')),"
    " ticket TEXT NOT NULL, log TEXT NOT NULL, size INTEGER NOT NULL, start INTEGER, boot TEXT,"
    " lease INTEGER, gres TEXT, status INTEGER, until INTEGER, reason TEXT);"
    "CREATE UNIQUE INDEX runs_by_token ON runs (uid, token);"
    "CREATE INDEX runs_by_user ON runs (uid, id);"
    "CREATE INDEX runs_by_state ON runs (state, uid, user, is_local, size);"

    /* A command and its environment, which can hold secrets and so go with the run's end. */
    "CREATE TABLE launches (run INTEGER PRIMARY KEY, limits TEXT, record TEXT NOT NULL);"
    "CREATE TRIGGER forget_launch AFTER UPDATE OF state ON runs WHEN new.state = 'ended'"
    " BEGIN DELETE FROM launches WHERE run = new.id; END;"

    /* The grants that are over. `span` is the number of bits of the duration: see history_rows.c.
     */
    "CREATE TABLE history (id TEXT NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL, name TEXT,"
    " gres TEXT, usage TEXT, start INTEGER NOT NULL, until INTEGER, state TEXT NOT NULL,"
    " reason TEXT, status INTEGER, span INTEGER NOT NULL);"
    "CREATE UNIQUE INDEX history_by_grant ON history (start, id, uid);"
    "CREATE INDEX history_by_span ON history (span, start);"

    /* The grants that were live at the last commit, for the history after a power cut. */
    "CREATE TABLE live (id TEXT NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL, name TEXT,"
    " gres TEXT, usage TEXT, start INTEGER NOT NULL, outlasts_reboot INTEGER NOT NULL,"
    " PRIMARY KEY (id, uid));"

    "CREATE TABLE past_use (uid INTEGER PRIMARY KEY, used INTEGER NOT NULL, at INTEGER NOT NULL,"
    " last_start INTEGER NOT NULL);"

    /* These three have what the export has, and replace one that is lost. */
    "CREATE TABLE reservations (id TEXT NOT NULL, record TEXT NOT NULL);"
    "CREATE TABLE drains (name TEXT NOT NULL, position INTEGER NOT NULL, uuid TEXT, pci TEXT,"
    " files TEXT, reason TEXT NOT NULL, since INTEGER);"
    "CREATE TABLE kept_fences (uid INTEGER NOT NULL, since INTEGER);";

void schema_create(struct db *db)
{
    db_script(db, schema);
    db_run(db, "INSERT INTO meta VALUES (0, ?1, NULL, ?1, 0, NULL)", VALUES(NUMBER(time(NULL))));
    db_script(db, pool_printf(db->view->pool, "PRAGMA user_version = %d", SCHEMA_VERSION));
}
