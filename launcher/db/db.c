#include "launcher/db/db.h"

#include <fcntl.h>
#include <inttypes.h>

#include "launcher/records/disk_lock.h"
#include "launcher/state/lasting.h"
#include "pam_gres/base/patience.h"
#include "pam_gres/confine/cgroup.h"

static void note_failure(struct db *db, int code)
{
    const char *path = lasting_path(db->view, DB_FILE);
    struct error *error = &db->view->error;
    int system = sqlite3_system_errno(db->handle);

    code &= 0xff;
    if (db->result < 0 || code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    if (code == SQLITE_BUSY)
        db->result = fail(error, EBUSY, "the store %s is locked by another program", path);
    else if (code == SQLITE_FULL)
        db->result = fail(error, ENOSPC, "the disk of the store %s is full", path);
    else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        db->result =
            fail(error, EUCLEAN, "the store %s is damaged: %s", path, sqlite3_errmsg(db->handle));
    else
        db->result = fail(error, EIO, "cannot use the store %s: %s", path,
                          system && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)
                              ? strerror(system)
                              : sqlite3_errmsg(db->handle));
}

void db_note(struct db *db, int result)
{
    db->result = db->result < 0 ? db->result : (int)min_of(result, 0);
}

void db_close(struct db *db)
{
    for (sqlite3_stmt *kept; db->handle && (kept = sqlite3_next_stmt(db->handle, NULL));)
        (void)sqlite3_finalize(kept);
    (void)sqlite3_close(db->handle);
    close_fd(&db->lock);
    db->handle = NULL;
    db->lock = -1;
}

void db_script(struct db *db, const char *sql)
{
    if (db->result >= 0)
        note_failure(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

int64_t db_version(struct db *db)
{
    return db_number(db, "PRAGMA user_version", NO_VALUES);
}

int64_t db_serial(struct db *db)
{
    return db_number(db, "SELECT serial FROM meta", NO_VALUES);
}

static int begin(struct db *db, int64_t patience_usec, const char *sql)
{
    const char *path = lasting_path(db->view, DB_FILE);

    if (db->result >= 0)
        note_failure(db, sqlite3_open_v2(path, &db->handle, SQLITE_OPEN_READWRITE, NULL));
    if (db->result >= 0)
        (void)sqlite3_busy_timeout(db->handle, (int)(patience_usec / 1000));
    db_script(db, sql);
    int64_t version = db_version(db);
    if (version > SCHEMA_VERSION)
        db_note(db, fail(&db->view->error, EPROTO,
                         "the store %s has version %" PRId64
                         ", from a newer pam_gres; upgrade the package",
                         path, version));
    return db->result;
}

int db_open_to_read(struct view *view, struct db *ret)
{
    const char *path = lasting_path(view, DB_FILE);

    *ret = (struct db){.view = view, .lock = -1};
    if (access(path, F_OK) < 0)
        return ret->result = fail_errno(&view->error, "cannot read the store %s", path);
    if (begin(ret, DISK_PATIENCE / 2, "PRAGMA temp_store = MEMORY; BEGIN") >= 0 && !db_version(ret))
        db_note(ret, fail(&view->error, ENOENT, "the store %s is not ready yet", path));
    return ret->result;
}

/* Closing this descriptor would drop the locks of a connection, so the caller must have none. */
static bool is_locked_by_another_program(struct pool *pool, const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};

    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return false;
    return !streq(cgroup_of_process(pool, lock.l_pid), cgroup_of_process(pool, getpid()));
}

/* Before our own lock, so that writers do not sit out such a program one after another. */
static void await_other_programs(struct db *db, int64_t patience_usec)
{
    struct patience patience = patience_start(NULL, patience_usec);

    while (db->result >= 0 &&
           is_locked_by_another_program(db->view->pool, lasting_path(db->view, DB_FILE)))
        if (!patience_pause(&patience))
            note_failure(db, SQLITE_BUSY);
}

int db_open_to_write(struct view *view, int64_t patience_usec, struct db *ret)
{
    const char *path = lasting_path(view, DB_FILE);

    *ret = (struct db){.view = view, .lock = -1};
    await_other_programs(ret, patience_usec / 2);
    if (ret->result >= 0)
        db_note(ret, ret->lock = disk_lock(view, "store", patience_usec));
    /* SQLite would let everyone read a file that it creates. Its journal gets the same mode. */
    if (ret->result >= 0 && mknod(path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        db_note(ret, fail_errno(&view->error, "cannot create the store %s", path));
    return begin(ret, patience_usec,
                 "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA temp_store = "
                 "MEMORY; BEGIN IMMEDIATE");
}

int db_begin_again(struct db *db)
{
    db_script(db, "BEGIN IMMEDIATE");
    return db->result;
}

int db_commit(struct db *db)
{
    /* That error comes after the commit, which a caller must then not take for undone. */
    if (db->result >= 0 && sqlite3_exec(db->handle, "COMMIT", NULL, NULL, NULL) != SQLITE_OK &&
        sqlite3_extended_errcode(db->handle) != SQLITE_IOERR_DIR_FSYNC)
        note_failure(db, sqlite3_errcode(db->handle));
    return db->result;
}

void db_finish(sqlite3_stmt **rows)
{
    if (!*rows)
        return;
    (void)sqlite3_reset(*rows);
    (void)sqlite3_clear_bindings(*rows);
}

void db_bind(struct db *db, sqlite3_stmt *rows, const struct value *values, size_t count)
{
    (void)sqlite3_reset(rows);
    for (int i = 0; db->result >= 0 && i < (int)count; i++)
        note_failure(db, values[i].is_number
                             ? sqlite3_bind_int64(rows, i + 1, values[i].number)
                             : sqlite3_bind_text(rows, i + 1, values[i].text, -1, SQLITE_STATIC));
}

/* Preparing costs many times what running does, and a sweep repeats a few statements. */
static sqlite3_stmt *find_prepared(struct db *db, const char *sql)
{
    sqlite3_stmt *kept = sqlite3_next_stmt(db->handle, NULL);

    while (kept && (sqlite3_stmt_busy(kept) || !streq(sqlite3_sql(kept), sql)))
        kept = sqlite3_next_stmt(db->handle, kept);
    return kept;
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const struct value *values, size_t count)
{
    sqlite3_stmt *rows = db->result < 0 ? NULL : find_prepared(db, sql);

    if (db->result >= 0 && !rows)
        note_failure(db, sqlite3_prepare_v2(db->handle, sql, -1, &rows, NULL));
    db_bind(db, rows, values, count);
    return rows;
}

bool db_next(struct db *db, sqlite3_stmt *rows)
{
    int code = db->result < 0 ? SQLITE_DONE : sqlite3_step(rows);

    note_failure(db, code);
    return code == SQLITE_ROW;
}

const char *db_peek(sqlite3_stmt *rows, int column)
{
    return (const char *)sqlite3_column_text(rows, column);
}

const char *db_text(struct db *db, sqlite3_stmt *rows, int column)
{
    const char *text = db_peek(rows, column);

    return text ? pool_strdup(db->view->pool, text) : NULL;
}

int db_run(struct db *db, const char *sql, const struct value *values, size_t count)
{
    AUTO_ROWS rows = db_query(db, sql, values, count);

    (void)db_next(db, rows);
    return db->result < 0 ? 0 : sqlite3_changes(db->handle);
}

struct numbers db_numbers(struct db *db, const char *sql, const struct value *values, size_t count)
{
    AUTO_ROWS rows = db_query(db, sql, values, count);
    struct numbers numbers = {0};

    while (db_next(db, rows))
        *PUSH(db->view->pool, numbers.at, numbers.n) = sqlite3_column_int64(rows, 0);
    return numbers;
}

int64_t db_number(struct db *db, const char *sql, const struct value *values, size_t count)
{
    AUTO_ROWS rows = db_query(db, sql, values, count);

    return db_next(db, rows) ? sqlite3_column_int64(rows, 0) : 0;
}
