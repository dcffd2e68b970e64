#include "launcher/db/history_rows.h"

#include "launcher/util/fatal_pool.h"

/*
 * A grant of span N lasted under 2^N seconds. So for each span, those that overlap a period lie in
 * a short range of starts, and the cost of a query does not grow with the rest of the history.
 */
#define IN_PERIOD \
    "WITH RECURSIVE spans(n) AS (VALUES (0) UNION ALL SELECT n + 1 FROM spans WHERE n < 40)" \
    " SELECT id, uid, user, name, gres, usage, start, until, state, reason, status, command," \
    " yields, load" \
    " FROM spans CROSS JOIN history INDEXED BY history_by_span" \
    " ON span = n AND start BETWEEN ?1 - (1 << n) AND ?2" \
    " WHERE ifnull(until, start) >= ?1 AND (?3 IS NULL OR uid = ?3) AND (?4 IS NULL OR user = ?4)"

void history_add(struct db *db, const struct history_entry *entry)
{
    int span = 0;

    while (span < 40 && entry->end - entry->start >= INT64_C(1) << span)
        span++;
    db_run(db, "INSERT OR IGNORE INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           VALUES(TEXT(entry->id), NUMBER(entry->uid), TEXT(entry->user),
                  TEXT(streq(entry->name, entry->id) ? NULL : entry->name), TEXT(entry->gres),
                  TEXT(entry->usage), NUMBER(entry->start), NUMBER_OR_NULL(entry->end),
                  TEXT(history_state_names[entry->state]), TEXT(entry->reason), TEXT(entry->status),
                  NUMBER(span), TEXT(entry->command), NUMBER(entry->yields),
                  NUMBER_IF(entry->has_load, entry->load)));
}

void history_replace(struct db *db, const struct history_entry *entry)
{
    db_run(db, "DELETE FROM history WHERE start = ? AND id = ? AND uid = ?",
           VALUES(NUMBER(entry->start), TEXT(entry->id), NUMBER(entry->uid)));
    history_add(db, entry);
}

void history_add_run(struct db *db, const struct run *run)
{
    FATAL_POOL(pool);

    history_add(db, &(struct history_entry){
                        .id = run->ticket.id,
                        .uid = run->ticket.uid,
                        .user = run->ticket.user,
                        .gres = or_else(run->gres, "never started"),
                        .start = run->start ? run->start : run->end,
                        .end = run->end,
                        .state = HISTORY_ENDED,
                        .reason = run->reason,
                        .status = run->has_status ? pool_printf(&pool, "%d", run->status) : NULL});
}

/* Its texts last until the next row. */
static struct history_entry peek_entry(sqlite3_stmt *row)
{
    int state = word_index(history_state_names, or_else(db_peek(row, 8), ""));

    return (struct history_entry){.id = or_else(db_peek(row, 0), ""),
                                  .uid = (uid_t)sqlite3_column_int64(row, 1),
                                  .user = or_else(db_peek(row, 2), ""),
                                  .name = or_else(db_peek(row, 3), db_peek(row, 0)),
                                  .gres = db_peek(row, 4),
                                  .usage = db_peek(row, 5),
                                  .start = sqlite3_column_int64(row, 6),
                                  .end = sqlite3_column_int64(row, 7),
                                  .state = state < 0 ? HISTORY_UNKNOWN : (enum history_state)state,
                                  .reason = db_peek(row, 9),
                                  .status = db_peek(row, 10),
                                  .command = db_peek(row, 11),
                                  .yields = sqlite3_column_int(row, 12),
                                  .has_load = sqlite3_column_type(row, 13) != SQLITE_NULL,
                                  .load = sqlite3_column_int(row, 13)};
}

bool history_filter_has(const struct history_filter *filter, uid_t uid, const char *user)
{
    return (!filter->has_uid || uid == filter->uid) && (!filter->user || streq(user, filter->user));
}

const char *submitted_command(struct db *db, const char *id, uid_t uid)
{
    if (!lease_number(id))
        return NULL;
    AUTO_ROWS row = db_query(db, "SELECT command FROM runs WHERE id = ? AND uid = ?",
                             VALUES(NUMBER(lease_number(id)), NUMBER(uid)));
    return db_next(db, row) ? shortened(db->view->pool, db_text(db, row, 0), LISTED_LIMIT) : NULL;
}

static bool is_failed_run(struct db *db, const struct history_entry *entry)
{
    return lease_number(entry->id) && history_entry_went_wrong(entry) &&
           db_number(db, "SELECT 1 FROM runs WHERE id = ? AND uid = ?",
                     VALUES(NUMBER(lease_number(entry->id)), NUMBER(entry->uid)));
}

struct walk {
    const struct history_filter *filter;
    int64_t since, until;
    void (*take)(struct pool *pool, void *result, const struct history_entry *entry);
    void *result;
};

static void offer(struct db *db, const struct walk *walk, const struct history_entry *entry,
                  int64_t now)
{
    const struct idset *wanted = &walk->filter->gpus;
    struct idset held = idset_empty(wanted) ? *wanted : history_gpus(entry->gres);

    if (history_entry_is_in(entry, walk->since, walk->until, now) &&
        (idset_empty(wanted) || idset_overlap(&held, wanted)) &&
        (!walk->filter->failed || is_failed_run(db, entry)))
        walk->take(db->view->pool, walk->result, entry);
}

/* Returns when the history begins. */
static int64_t walk_period(struct db *db, const struct recent *recent, const struct walk *walk)
{
    const struct history_filter *filter = walk->filter;
    AUTO_ROWS rows = db_query(db, IN_PERIOD,
                              VALUES(NUMBER(walk->since), NUMBER(walk->until),
                                     NUMBER_IF(filter->has_uid, filter->uid), TEXT(filter->user)));

    while (db_next(db, rows)) {
        struct history_entry entry = peek_entry(rows);
        offer(db, walk, &entry, recent->now);
    }
    EACH (entry, recent->at, recent->n)
        if (history_filter_has(filter, entry->uid, entry->user) &&
            !db_number(db, "SELECT 1 FROM history WHERE start = ? AND id = ? AND uid = ?",
                       VALUES(NUMBER(entry->start), TEXT(entry->id), NUMBER(entry->uid))))
            offer(db, walk, entry, recent->now);
    return db_number(db, "SELECT history_begins FROM meta", NO_VALUES);
}

/* The newest entries so far. They have a pool of their own, which is renewed as older ones drop
 * out. */
struct selection {
    struct history *history;
    struct pool pool;
};

static void copy_entry(struct pool *pool, struct history *history,
                       const struct history_entry *entry)
{
    struct history_entry *copy = PUSH(pool, history->entries, history->n_entries);
    const char **texts[] = {&copy->id,     &copy->name,   &copy->user,   &copy->gres,
                            &copy->reason, &copy->status, &copy->command};

    *copy = *entry;
    copy->usage = NULL;
    EACH (text, texts, ARRAY_SIZE(texts))
        **text = **text ? pool_strdup(pool, **text) : NULL;
}

static void move_newest(struct selection *selection, struct pool *to)
{
    struct history *history = selection->history;

    history_trim(history);
    struct history old = *history;
    history->entries = NULL;
    history->n_entries = 0;
    EACH (entry, old.entries, old.n_entries)
        copy_entry(to, history, entry);
    pool_free(&selection->pool);
}

static void take_entry(struct pool *unused, void *data, const struct history_entry *entry)
{
    struct selection *selection = data;
    struct pool fresh = {.exhausted = die_out_of_memory};

    (void)unused;
    copy_entry(&selection->pool, selection->history, entry);
    if (selection->history->n_entries < (size_t)2 * HISTORY_LIMIT)
        return;
    move_newest(selection, &fresh);
    selection->pool = fresh;
}

int history_select(struct db *db, const struct recent *recent, const struct history_filter *filter,
                   struct history *history)
{
    struct selection selection = {history, {.exhausted = die_out_of_memory}};

    history->begins = walk_period(
        db, recent, &(struct walk){filter, history->since, history->until, take_entry, &selection});
    move_newest(&selection, db->view->pool);
    EACH (entry, history->entries, history->n_entries) {
        entry->gpus = history_gpus(entry->gres);
        if (!entry->command)
            entry->command = submitted_command(db, entry->id, entry->uid);
    }
    return db->result;
}

static void take_hours(struct pool *pool, void *report, const struct history_entry *entry)
{
    report_add(pool, report, entry);
}

int history_sum(struct db *db, const struct recent *recent, const struct history_filter *filter,
                struct report *report)
{
    report->begins = walk_period(
        db, recent, &(struct walk){filter, report->since, report->until, take_hours, report});
    report_finish(report);
    return db->result;
}
