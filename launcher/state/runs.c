#include "launcher/state/runs.h"

const char *const run_state_names[] = {"waiting", "held",      "running", "succeeded",
                                       "failed",  "cancelled", NULL};

static const struct field run_fields[] = {
    FIELD("Log", struct run, log),
    FIELD("Command", struct run, command),
    FIELD("Directory", struct run, directory),
    FIELD("Index", struct run, index),
    FIELD("Kept", struct run, is_kept),
    FIELD("RetryOf", struct run, retry_of),
    FIELD("RetriedAs", struct run, retried_as),
    RUN_USE_FIELDS(struct run),
    FIELD("Launch", struct run, launch),
    FIELD("Limits", struct run, limits),
    FIELD("Restarts", struct run, restarts),
    FIELD("Start", struct run, start),
    FIELD("Boot", struct run, boot),
    FIELD("Gres", struct run, gres),
    FIELD("HasStatus", struct run, has_status),
    FIELD("Status", struct run, status),
    FIELD("Until", struct run, end),
    FIELD("Reason", struct run, reason),
};

static const struct row_type run_row = RECORD_TYPE("Run", 1, struct run, run_fields);

void run_write(struct text *body, const struct run *run)
{
    struct row_type later_row = ticket_row;

    later_row.version = 0;
    row_write(body, &run_row, run);
    row_write(body, &later_row, &run->ticket);
}

int run_read(const struct record *record, struct run *ret, struct error *error)
{
    int r = record_get(record, &run_row, ret, error);

    if (r >= 0)
        r = record_get(record, &ticket_row, &ret->ticket, error);
    if (r >= 0 && (!lease_number(ret->ticket.id) || !ret->ticket.user || !ret->log))
        return fail(error, EINVAL, "%s: the record is damaged", record->path);
    return r;
}

int runs_read(const struct record *record, struct runs *runs, struct error *error)
{
    struct ticket *tickets = NULL;
    size_t first = runs->n, count = 0;

    int r = record_list(record, &run_row, &runs->at, &runs->n, error);
    if (r >= 0)
        r = record_list(record, &ticket_row, &tickets, &count, error);
    if (r >= 0 && count != runs->n - first)
        return fail(error, EINVAL, "%s: the record is damaged", record->path);
    for (size_t i = 0; r >= 0 && i < count; i++)
        runs->at[first + i].ticket = tickets[i];
    return r;
}

/* By the reason, as that is all which the journal and release 0.1.0 have of the cause. */
enum run_state run_state_of(const struct run *run)
{
    const char *reason = or_else(run->reason, "");

    if (!run->end)
        return run->start ? RUN_RUNNING : run->ticket.held ? RUN_HELD : RUN_WAITING;
    if (!run->start || after_prefix(reason, RELEASED_BY))
        return RUN_CANCELLED;
    return run->has_status && !run->status && after_prefix(reason, "its command") &&
                   !strstr(reason, STOPPED_FROM_OUTSIDE)
               ? RUN_SUCCEEDED
               : RUN_FAILED;
}

bool run_went_wrong(const struct run *run)
{
    const char *reason = or_else(run->reason, "");

    return run_state_of(run) >= RUN_FAILED && !after_prefix(reason, RELEASED_BY) &&
           !after_prefix(reason, GAVE_WAY);
}

int use_mean_load(const struct run_use *use)
{
    return use->load_seconds ? (int)((use->load_sum + use->load_seconds / 2) / use->load_seconds)
                             : 0;
}

bool node_admits_no_runs(void)
{
    return access("/run/nologin", F_OK) == 0;
}

const char *run_unit(struct pool *pool, const char *id)
{
    return pool_printf(pool, "gres-submit-%s.service", id);
}

const char *run_trial_unit(struct pool *pool, const char *id)
{
    return pool_printf(pool, "gres-submit-try-%s.service", id);
}

const char *run_notice_unit(struct pool *pool, uid_t uid, const char *id)
{
    return pool_printf(pool, NOTICE_UNIT "%u-%d.service", uid,
                       (int)(lease_number(id) % NOTICES_AT_ONCE));
}

const char *lease_describe_gres(struct pool *pool, const struct grant *lease)
{
    return lease->within ? pool_printf(pool, "in %s", lease->within)
                         : grant_describe_gres(pool, lease);
}

const char *yield_reason(struct pool *pool, const struct grant *lease)
{
    return pool_printf(pool, GAVE_WAY "%s, and waits again",
                       or_else(lease->yields_to, "other work"));
}

bool lease_is_preparing(const struct grant *lease)
{
    return KIND(lease)->supervised && (lease->preparing || !lease->asker.pid);
}

const char *reservation_end_reason(const struct store *store, const struct grant *lease)
{
    struct grant reservation = {0};
    int r = lease->within ? store_load_grant(store, lease->uid, lease->within, &reservation,
                                             &(struct error){0})
                          : 0;

    if (r != -ENOENT && (r < 0 || reservation.state != GRANT_ENDING))
        return NULL;
    return pool_printf(store->pool, RESERVATION_ENDED "%s%s", lease->within,
                       reservation.reason ? ": " : "", or_else(reservation.reason, ""));
}
