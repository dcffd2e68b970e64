/* The Report and History methods. */
#include "launcher/db/history_rows.h"
#include "launcher/db/store.h"
#include "launcher/gresd/methods.h"
#include "launcher/records/lease_commands.h"
#include "launcher/records/outbox.h"

struct reading {
    struct history_filter filter;
    struct recent recent;
};

static void add_recent(struct pool *pool, struct recent *recent, const struct grant *grant,
                       int64_t end, const char *command)
{
    struct history_entry *entry = PUSH(pool, recent->at, recent->n);

    *entry = history_entry_of(pool, grant, end);
    entry->command = command;
}

/* In this order, a grant that ends meanwhile is seen twice, and not missed. */
static int read_recent(struct view *view, struct recent *recent)
{
    struct outbox outbox = {0};
    struct all_records records;

    int r = all_records_load(&view->store, &records, &view->error);
    if (r >= 0)
        r = outbox_load(view, &outbox);
    EACH (ended, outbox.at, outbox.n)
        if (grant_has_history(&ended->grant))
            add_recent(view->pool, recent, &ended->grant, ended->at, ended->command);
    EACH_GRANT (grant, &records)
        if (grant_has_history(grant) && !outbox_has(&outbox, grant))
            add_recent(view->pool, recent, grant, 0, lease_command(view, grant));
    return r;
}

/* Also settles the call's period. */
static int begin_reading(struct exchange *exchange, struct reading *ret, struct db *db)
{
    struct call *call = &exchange->call;
    uid_t reader = exchange->caller->uid;

    *ret = (struct reading){
        .filter = {reader != 0, reader, call->user, call->request.indexes, call->failed}};
    int r = reader ? exchange_caller_name(exchange, &ret->filter.user) : 0;
    if (r >= 0)
        r = read_recent(exchange->view, &ret->recent);
    int64_t now = ret->recent.now = time(NULL);
    call->since = max_of(call->since, 0);
    call->until = call->until > 0 ? min_of(call->until, now) : now;
    return r < 0 ? r : store_read(exchange->view, db);
}

int method_report(struct exchange *exchange)
{
    struct reading reading;
    AUTO_DB(db);

    int r = begin_reading(exchange, &reading, &db);
    struct report report = {.since = exchange->call.since,
                            .until = exchange->call.until,
                            .sums_users = exchange->call.sums_users,
                            .sums_types = exchange->call.sums_types};
    if (r >= 0)
        r = history_sum(&db, &reading.recent, &reading.filter, &report);
    report_write(&exchange->rows, &report);
    return r;
}

int method_history(struct exchange *exchange)
{
    struct reading reading;
    AUTO_DB(db);

    int r = begin_reading(exchange, &reading, &db);
    struct history history = {.since = exchange->call.since, .until = exchange->call.until};
    if (r >= 0)
        r = history_select(&db, &reading.recent, &reading.filter, &history);
    history_write(&exchange->rows, &history);
    return r;
}
