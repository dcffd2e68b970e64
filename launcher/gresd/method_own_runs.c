/* The OwnRuns method, for gres status. `all` has it read the store, for the submitted runs. */
#include "launcher/db/own_rows.h"
#include "launcher/gresd/methods.h"
#include "launcher/records/lease_commands.h"
#include "launcher/util/child.h"

#define STORE_PATIENCE (2 * USEC_PER_SEC)

struct question {
    struct view *view;
    struct history_filter whose;
    struct all_records records;
    struct id_ranges wanted;
};

static const char *read_store(void *data)
{
    struct question *question = data;
    struct view *view = question->view;
    struct text rows = {.pool = view->pool};
    struct own_runs runs;
    struct outbox outbox;
    AUTO_DB(db);

    if (outbox_load(view, &outbox) >= 0 && db_open_to_read(view, &db) >= 0 &&
        own_runs_select(&db, &question->whose, &question->records, &outbox, &question->wanted,
                        &runs) >= 0)
        own_runs_write(&rows, &runs);
    return text_get(&rows);
}

int method_own_runs(struct exchange *exchange)
{
    struct view *view = exchange->view;
    uid_t reader = exchange->caller->uid;
    struct question question = {.view = view,
                                .whose = {.has_uid = reader != 0, .uid = reader},
                                .wanted = id_ranges_of(view->pool, exchange->call.id)};
    struct own_runs interactive = {0};
    const char *stored;

    int r = reader ? exchange_caller_name(exchange, &question.whose.user) : 0;
    if (r >= 0)
        r = all_records_load(&view->store, &question.records, &view->error);
    if (r < 0)
        return r;
    EACH_GRANT (lease, &question.records)
        if (history_filter_has(&question.whose, lease->uid, lease->user))
            (void)own_runs_add_command(view->pool, &interactive, lease_number(lease->id),
                                       lease_command(view, lease));
    own_runs_write(&exchange->rows, &interactive);

    /* In a child, so that a store which hangs takes up none of the caller's few workers. */
    if (exchange->call.all &&
        child_run(view->pool, "the store", read_store, &question, monotonic_usec() + STORE_PATIENCE,
                  &stored, &view->error) >= 0)
        text_add(&exchange->rows, "%s", stored);
    return 0;
}
