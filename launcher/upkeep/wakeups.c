#include "launcher/upkeep/wakeups.h"

#include "launcher/common/rows.h"

static const struct field wakeups_fields[] = {
    FIELD("Wake", struct wakeups, wake),
    FIELD("WakeDate", struct wakeups, wake_date),
    FIELD("Ask", struct wakeups, ask),
    FIELD("StoreStamp", struct wakeups, store_stamp),
    FIELD("HasOutbox", struct wakeups, has_outbox),
    FIELD("HasFreshStalls", struct wakeups, has_fresh_stalls),
    FIELD("HasShares", struct wakeups, has_shares),
    FIELD("Paths", struct wakeups, paths),
};

static const char *const errand_names[] = {"end", "follow", "launch", NULL};

static const struct field errand_fields[] = {
    FIELD("Uid", struct errand, uid),
    FIELD("Id", struct errand, id),
    CHOICE("Kind", struct errand, kind, errand_names),
};

static const struct field pid_fields[] = {{"Pid", FIELD_INT, 0, NULL}};
static const struct field begun_fields[] = {{"At", FIELD_INT64, 0, NULL}};

static const struct row_type wakeups_row =
    RECORD_TYPE("Wakeups", 1, struct wakeups, wakeups_fields);
static const struct row_type errand_row = ROW_TYPE("Errand", struct errand, errand_fields);
static const struct row_type pid_row = ROW_TYPE("Watch", pid_t, pid_fields);
static const struct row_type begun_row = ROW_TYPE("Begun", int64_t, begun_fields);

void wakeups_write(struct text *body, const struct wakeups *wakeups)
{
    row_write(body, &wakeups_row, wakeups);
    rows_write(body, &errand_row, wakeups->errands.at, wakeups->errands.n);
    rows_write(body, &pid_row, wakeups->pids.at, wakeups->pids.n);
    rows_write(body, &begun_row, wakeups->begun.at, wakeups->begun.n);
}

int wakeups_read(const struct record *record, struct wakeups *ret, struct error *error)
{
    int r = record_get(record, &wakeups_row, ret, error);

    if (r >= 0)
        r = record_list(record, &errand_row, &ret->errands.at, &ret->errands.n, error);
    if (r >= 0)
        r = record_list(record, &begun_row, &ret->begun.at, &ret->begun.n, error);
    return r < 0 ? r : record_list(record, &pid_row, &ret->pids.at, &ret->pids.n, error);
}
