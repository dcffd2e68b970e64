/*
 * The database, which only gresd's workers open. The first failure sticks: later statements do
 * nothing, and db_commit() or db->result reports it. Hold none of the locks of lock.h.
 */
#pragma once

#include <sqlite3.h>

#include "launcher/state/view.h"

#define DB_FILE "gres.db"
#define SCHEMA_VERSION 1

struct db {
    struct view *view;
    sqlite3 *handle;
    int lock; /* of a writer; else -1 */
    int result;
    bool was_behind; /* so this transaction has replayed the journal, and migrated */
};

/* Closing rolls back what was not committed. It frees all statements, so no AUTO_ROWS may live. */
#define AUTO_DB(name) CLEANUP(db_close) struct db name = {.lock = -1}
void db_close(struct db *db);

/* Both begin a transaction. A reader gets -ENOENT until there is a database with a schema. */
int db_open_to_read(struct view *view, struct db *ret);
int db_open_to_write(struct view *view, int64_t patience_usec, struct db *ret);
/* 0 for a new database. */
int64_t db_version(struct db *db);

/* How many commits it has had. */
int64_t db_serial(struct db *db);

/* The lock stays until db_close(), so that /run can follow before another writer comes. */
int db_commit(struct db *db);
/* Another transaction under that lock. */
int db_begin_again(struct db *db);

/* The value of ?1, ?2 and so on. */
struct value {
    bool is_number;
    int64_t number;
    const char *text;
};

#define NUMBER(number) ((struct value){true, (number), NULL})
#define NUMBER_IF(is_set, number) ((struct value){(is_set), (number), NULL})
#define NUMBER_OR_NULL(number) NUMBER_IF((number) != 0, number)
#define TEXT(text) ((struct value){false, 0, (text)})
#define VALUES(...) \
    (const struct value[]){__VA_ARGS__}, ARRAY_SIZE(((const struct value[]){__VA_ARGS__}))
#define NO_VALUES NULL, 0

#define AUTO_ROWS CLEANUP(db_finish) sqlite3_stmt *
void db_finish(sqlite3_stmt **rows);

/* Take the first row before asking for the same SQL again: until then the statement seems free. */
sqlite3_stmt *db_query(struct db *db, const char *sql, const struct value *values, size_t count);
/* Starts the statement anew, with other first values. */
void db_bind(struct db *db, sqlite3_stmt *rows, const struct value *values, size_t count);
bool db_next(struct db *db, sqlite3_stmt *rows);
/* The text lasts until the next row ... */
const char *db_peek(sqlite3_stmt *rows, int column);
/* ... and this one as long as the pool. */
const char *db_text(struct db *db, sqlite3_stmt *rows, int column);

/* Returns how many rows the statement changed. */
int db_run(struct db *db, const char *sql, const struct value *values, size_t count);
/* The first column of the first row, or 0. */
int64_t db_number(struct db *db, const char *sql, const struct value *values, size_t count);

struct numbers {
    int64_t *at;
    size_t n;
};

/* The first column of each row. */
struct numbers db_numbers(struct db *db, const char *sql, const struct value *values, size_t count);
/* Several statements without values. */
void db_script(struct db *db, const char *sql);

/* Makes a failure from outside the database stick too. */
void db_note(struct db *db, int result);
