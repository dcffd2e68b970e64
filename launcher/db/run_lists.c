#include "launcher/db/run_lists.h"

#include <stdlib.h>

#include "launcher/util/fatal_pool.h"

#define MOST_NAMED 100000

size_t run_owners(struct db *db, struct run_owner **ret)
{
    AUTO_ROWS rows = db_query(
        db, "SELECT uid, user, max(is_local) FROM runs WHERE state = 'waiting' GROUP BY uid, user",
        NO_VALUES);
    size_t count = 0;

    *ret = NULL;
    while (db_next(db, rows))
        *PUSH(db->view->pool, *ret, count) =
            (struct run_owner){(uid_t)sqlite3_column_int64(rows, 0), db_text(db, rows, 1),
                               sqlite3_column_int(rows, 2)};
    return count;
}

struct strv runs_waiting(struct db *db, const struct run_owner *owner)
{
    struct numbers numbers =
        db_numbers(db,
                   "SELECT id FROM runs WHERE state = 'waiting'"
                   " AND (?2 IS NULL OR uid = ?1 AND user = ?2) ORDER BY +id",
                   VALUES(NUMBER(owner ? owner->uid : 0), TEXT(owner ? owner->user : NULL)));
    struct strv ids = {0};

    EACH (number, numbers.at, numbers.n)
        strv_add(db->view->pool, &ids, lease_id(db->view->pool, *number));
    return ids;
}

struct strv runs_not_queued(struct db *db, const struct waiters *waiters,
                            const struct strv *tickets)
{
    AUTO_ROWS rows = db_query(
        db, "SELECT id, revision FROM runs WHERE state = 'waiting' ORDER BY +id", NO_VALUES);
    struct strv ids = {0};

    while (db_next(db, rows)) {
        const struct waiter *waiter = waiters_find(waiters, sqlite3_column_int64(rows, 0));
        const char *id = lease_id(db->view->pool, sqlite3_column_int64(rows, 0));
        if (!waiter || waiter->revision != sqlite3_column_int64(rows, 1) ||
            !strv_sorted_has(tickets, id))
            strv_add(db->view->pool, &ids, id);
    }
    return ids;
}

int64_t runs_size(struct db *db, uid_t uid, bool of_ended)
{
    return db_number(db,
                     of_ended ? "SELECT sum(kept) FROM runs INDEXED BY runs_to_expire"
                                " WHERE kept IS NOT NULL AND state = 'ended' AND uid = ?"
                              : "SELECT sum(kept) FROM runs WHERE state = 'waiting' AND uid = ?",
                     VALUES(NUMBER(uid)));
}

const char *runs_with_token(struct db *db, uid_t uid, int64_t token)
{
    struct numbers numbers =
        db_numbers(db, "SELECT id FROM runs WHERE uid = ? AND token = ? ORDER BY id",
                   VALUES(NUMBER(uid), NUMBER(token)));
    struct id_ranges ranges = {0};

    EACH (number, numbers.at, numbers.n)
        id_ranges_add(db->view->pool, &ranges, *number);
    return id_ranges_format(db->view->pool, &ranges);
}

struct numbers runs_waiting_in(struct db *db, struct id_range range)
{
    return db_numbers(
        db, "SELECT id FROM runs WHERE id BETWEEN ? AND ? AND +state = 'waiting' ORDER BY id",
        VALUES(NUMBER(range.first), NUMBER(range.last)));
}

static int compare_entries(const void *a, const void *b)
{
    return compare_numbers(*(const int64_t *)a, *(const int64_t *)b);
}

static void sort_without_repeats(struct numbers *numbers)
{
    size_t kept = 0;

    if (numbers->n)
        qsort(numbers->at, numbers->n, sizeof(*numbers->at), compare_entries);
    EACH (number, numbers->at, numbers->n)
        if (!kept || numbers->at[kept - 1] != *number)
            numbers->at[kept++] = *number;
    numbers->n = kept;
}

int runs_named(struct db *db, const struct run_owner *owner, const char *list, int64_t last,
               struct numbers *ret)
{
    struct view *view = db->view;
    struct strv words = split(view->pool, list, ",");

    *ret = (struct numbers){0};
    EACH_STRING (word, words) {
        struct id_range range = id_range_of(*word);
        struct numbers found = db_numbers(
            db,
            owner ? "SELECT id FROM runs WHERE id BETWEEN ?1 AND ?2 AND uid = ?4 AND user = ?5 "
                    "LIMIT ?3"
                  : "SELECT id FROM runs WHERE id BETWEEN ?1 AND ?2 AND ?5 IS NULL LIMIT ?3",
            VALUES(NUMBER(range.first), NUMBER(min_of(range.last, last)), NUMBER(MOST_NAMED + 1),
                   NUMBER(owner ? owner->uid : 0), TEXT(owner ? owner->user : NULL)));
        if (db->result < 0)
            return db->result;
        if (!found.n)
            return fail(&view->error, ENOENT, "%s no submitted run %s%.60s on %s; see gres history",
                        owner ? "you have" : "there is", range.first < range.last ? "in " : "",
                        *word, view->node.name);
        if (ret->n + found.n > MOST_NAMED)
            return fail(&view->error, E2BIG, "the ids name over %d runs; give fewer", MOST_NAMED);
        EACH (number, found.at, found.n)
            *PUSH(view->pool, ret->at, ret->n) = *number;
    }
    sort_without_repeats(ret);
    return 0;
}

struct descendant {
    int64_t origin, number;
};

static int compare_descendants(const void *left, const void *right)
{
    const struct descendant *a = left, *b = right;

    return a->origin == b->origin ? compare_numbers(a->number, b->number)
                                  : compare_numbers(a->origin, b->origin);
}

void runs_sort_by_origin(struct db *db, struct numbers *numbers)
{
    struct descendant *runs = pool_alloc(db->view->pool, numbers->n, sizeof(*runs));
    AUTO_ROWS origin = db_query(
        db,
        "WITH RECURSIVE tries (batch, retry_of) AS (SELECT batch, retry_of FROM runs WHERE id = ?"
        " UNION SELECT runs.batch, runs.retry_of FROM tries JOIN runs ON id = tries.retry_of)"
        " SELECT min(batch) FROM tries",
        NO_VALUES);

    for (size_t i = 0; i < numbers->n; i++) {
        db_bind(db, origin, VALUES(NUMBER(numbers->at[i])));
        runs[i] = (struct descendant){db_next(db, origin) ? sqlite3_column_int64(origin, 0) : 0,
                                      numbers->at[i]};
    }
    if (numbers->n)
        qsort(runs, numbers->n, sizeof(*runs), compare_descendants);
    for (size_t i = 0; i < numbers->n; i++)
        numbers->at[i] = runs[i].number;
}

struct numbers runs_newest(struct db *db, const struct run_owner *owner)
{
    return db_numbers(db, "SELECT id FROM runs WHERE uid = ? AND user = ? ORDER BY id DESC LIMIT 1",
                      VALUES(NUMBER(owner->uid), TEXT(owner->user)));
}

struct numbers runs_open(struct db *db, const struct run_owner *owner)
{
    return db_numbers(
        db,
        "SELECT id FROM launches CROSS JOIN runs ON id BETWEEN launches.batch AND last"
        " WHERE launches.batch IN (SELECT batch FROM runs"
        " WHERE state IN ('waiting', 'running') AND uid = ? AND user = ?) ORDER BY +id",
        VALUES(NUMBER(owner->uid), TEXT(owner->user)));
}

struct numbers runs_recent(struct db *db, const struct run_owner *owner, int most)
{
#define IN_STATE(state, order) \
    "SELECT * FROM (SELECT id FROM runs WHERE state = '" state "' AND uid = ?1 AND user = ?2" \
    " ORDER BY " order " LIMIT ?3)"
    return db_numbers(
        db,
        IN_STATE("running", "+id") " UNION " IN_STATE("waiting", "+id") " UNION " IN_STATE(
            "ended", "until DESC, id DESC") " ORDER BY id",
        VALUES(NUMBER(owner->uid), TEXT(owner->user), NUMBER(min_of(most, MOST_RECENT))));
}

struct numbers runs_not_retried(struct db *db, const struct run_owner *owner, int64_t since)
{
    return db_numbers(db,
                      "SELECT id FROM runs WHERE uid = ? AND user = ? AND until >= ?"
                      " AND state = 'ended' AND retried_as IS NULL ORDER BY +id",
                      VALUES(NUMBER(owner->uid), TEXT(owner->user), NUMBER(since)));
}
