#include "launcher/state/runs.h"

static const struct field run_fields[] = {
    FIELD("Log", struct run, log),
    FIELD("Launch", struct run, launch),
    FIELD("Limits", struct run, limits),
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

bool lease_is_preparing(const struct grant *lease)
{
    return KIND(lease)->supervised && (lease->preparing || !lease->asker.pid);
}
