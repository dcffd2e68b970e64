#include "launcher/db/own_rows.h"

#include "launcher/db/run_rows.h"
#include "launcher/util/fatal_pool.h"

/* Keeps the reply small, whatever users submit. The last waiting runs then go without. */
#define COMMAND_BYTES_LIMIT (2 << 20)

static void add_waiting(struct db *db, const struct history_filter *whose,
                        const struct id_ranges *leased, const struct id_ranges *wanted,
                        struct own_runs *runs, struct strv *arrays)
{
    struct pool *pool = db->view->pool;
    AUTO_ROWS rows = db_query(db,
                              "SELECT id, command, instr(ticket, ' Array=') FROM runs WHERE id IN"
                              " (SELECT id FROM runs WHERE state = 'waiting'"
                              " AND (?1 IS NULL OR uid = ?1 AND user = ?2)) ORDER BY id",
                              VALUES(NUMBER_IF(whose->has_uid, whose->uid), TEXT(whose->user)));
    struct id_range array = {0};
    size_t bytes = 0;
    struct run run;

    while (db_next(db, rows)) {
        FATAL_POOL(brief);
        int64_t number = sqlite3_column_int64(rows, 0);
        bool is_of_array = sqlite3_column_int(rows, 2);
        if ((!is_of_array || !wanted->n || id_ranges_find(wanted, number)) &&
            bytes < COMMAND_BYTES_LIMIT && !id_ranges_find(leased, number))
            bytes += own_runs_add_command(pool, runs, number,
                                          shortened(&brief, db_peek(rows, 1), LISTED_LIMIT));
        if (is_of_array && !id_range_has(array, number) &&
            run_row_get(db, lease_id(pool, number), false, &run) && run.ticket.array) {
            array = id_range_of(run.ticket.array);
            strv_add_new(pool, arrays, run.ticket.array);
        }
    }
}

static void take_from_outbox(const struct outbox *outbox, int64_t number, struct run *run)
{
    EACH (ended, outbox->at, run->end ? 0 : outbox->n)
        if (lease_number(ended->grant.id) == number && !lease_is_preparing(&ended->grant) &&
            ended->grant.cause != END_GAVE_WAY)
            *run = (struct run){.start = ended->grant.start,
                                .end = ended->at,
                                .has_status = ended->grant.has_status,
                                .status = ended->grant.status,
                                .reason = ended->grant.reason};
}

static struct array_ends ends_of(struct db *db, const struct outbox *outbox, const char *name)
{
    struct id_range range = id_range_of(name);
    AUTO_ROWS rows = db_query(db,
                              "SELECT id, start, until, status, reason FROM runs"
                              " WHERE id BETWEEN ? AND ? AND +state != 'waiting' ORDER BY id",
                              VALUES(NUMBER(range.first), NUMBER(range.last)));
    struct id_ranges ids[ENDED_STATES] = {{0}};
    struct array_ends ends = {.name = name};

    while (db_next(db, rows)) {
        int64_t number = sqlite3_column_int64(rows, 0);
        struct run run = {.start = sqlite3_column_int64(rows, 1),
                          .end = sqlite3_column_int64(rows, 2),
                          .has_status = sqlite3_column_type(rows, 3) != SQLITE_NULL,
                          .status = sqlite3_column_int(rows, 3),
                          .reason = db_peek(rows, 4)};
        take_from_outbox(outbox, number, &run);
        if (run.end)
            id_ranges_add(db->view->pool, &ids[run_state_of(&run) - RUN_SUCCEEDED], number);
    }
    for (int i = 0; i < ENDED_STATES; i++)
        ends.ids[i] = id_ranges_format(db->view->pool, &ids[i]);
    return ends;
}

int own_runs_select(struct db *db, const struct history_filter *whose,
                    const struct all_records *records, const struct outbox *outbox,
                    const struct id_ranges *wanted, struct own_runs *ret)
{
    struct pool *pool = db->view->pool;
    struct id_ranges leased = {0};
    struct strv arrays = {0};

    *ret = (struct own_runs){0};
    EACH_GRANT (lease, records) {
        if (!KIND(lease)->supervised || !history_filter_has(whose, lease->uid, lease->user))
            continue;
        id_ranges_add(pool, &leased, lease_number(lease->id));
        (void)own_runs_add_command(pool, ret, lease_number(lease->id),
                                   submitted_command(db, lease->id, lease->uid));
        if (lease->array)
            strv_add_new(pool, &arrays, lease->array);
    }
    add_waiting(db, whose, &leased, wanted, ret, &arrays);
    EACH_STRING (name, arrays)
        *PUSH(pool, ret->arrays, ret->n_arrays) = ends_of(db, outbox, *name);
    return db->result;
}
