#include "pam_gres/grant/grant.h"

#include "pam_gres/base/quantity.h"

#define ID_LIMIT 128

const char *const source_names[] = {"local", "slurm", "torque", NULL};
const char *const grant_kind_names[] = {"job", "reservation", "run", "login", NULL};
const char *const grant_state_names[] = {"reported", "booked", "active", "ending", NULL};

static const struct field grant_fields[] = {
    FIELD("Id", struct grant, id),
    FIELD("Uid", struct grant, uid),
    FIELD("User", struct grant, user),
    CHOICE("Source", struct grant, source, source_names),
    CHOICE("Kind", struct grant, kind, grant_kind_names),
    CHOICE("State", struct grant, state, grant_state_names),
    FIELD("Cpus", struct grant, cpus),
    FIELD("Memory", struct grant, memory),
    FIELD("Recorded", struct grant, recorded),
    FIELD("Start", struct grant, start),
    FIELD("End", struct grant, end),
    FIELD("WarnedOf", struct grant, warned_of),
    FIELD("Reason", struct grant, reason),
    FIELD("Stuck", struct grant, stuck),
    FIELD("Run", struct grant, run),
    FIELD("Partial", struct grant, partial),
    FIELD("Peers", struct grant, peers),
    FIELD("Note", struct grant, note),
    FIELD("MaxTime", struct grant, max_time),
    FIELD("IdleTime", struct grant, idle_time),
    FIELD("LastUsed", struct grant, last_used),
    FIELD("Asker", struct grant, asker.pid),
    FIELD("AskerStarted", struct grant, asker.started),
    FIELD("Token", struct grant, token),
    FIELD("Unbound", struct grant, unbound),
};

static const struct row_type grant_row = ROW_TYPE("Grant", struct grant, grant_fields);

bool grant_id_valid(const char *id)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-[]";
    size_t length = id ? strspn(id, allowed) : 0;
    return length > 0 && length <= ID_LIMIT && !id[length] && !strchr(".-", id[0]);
}

bool grant_joinable(const struct grant *grant)
{
    return grant->state == GRANT_ACTIVE &&
           (grant->kind == GRANT_JOB || grant->kind == GRANT_RESERVATION);
}

const char *grant_noun(const struct grant *grant)
{
    return grant->kind == GRANT_JOB ? "job" : "lease";
}

int grant_add_files(struct pool *pool, const struct grant *grant, struct strv *files)
{
    EACH (gres, grant->gres, grant->n_gres)
        EACH_STRING (file, gres->files)
            if (!gres->withheld && strv_add_new(pool, files, *file) < 0)
                return -ENOMEM;
    return 0;
}

int grant_merge(struct pool *pool, struct grant *sum, const struct grant *part)
{
    if (!sum->id) {
        *sum = *part;
        sum->gres = NULL;
        sum->n_gres = 0;
    } else {
        sum->id = pool_printf(pool, "%s,%s", sum->id, part->id);
        sum->memory = sum->memory && part->memory ? sum->memory + part->memory : 0;
        sum->end = sum->end && part->end ? min_of(sum->end, part->end) : sum->end + part->end;
        idset_merge(&sum->cpus, &part->cpus);
    }
    EACH (gres, part->gres, part->n_gres) {
        struct gres *added = PUSH(pool, sum->gres, sum->n_gres);
        if (!added)
            return -ENOMEM;
        *added = *gres;
    }
    return sum->id ? 0 : -ENOMEM;
}

const char *grant_describe_gres(struct pool *pool, const struct grant *grant)
{
    struct text text = {.pool = pool};

    EACH (gres, grant->gres, grant->n_gres) {
        text_separate(&text, ", ");
        gres_describe(&text, gres);
        if (gres->withheld)
            text_add(&text, " withheld");
    }
    return grant->n_gres ? text_get(&text) : "no GRES";
}

const char *grant_describe(struct pool *pool, const struct grant *grant, int64_t now)
{
    struct text text = {.pool = pool};

    text_add(&text, "%s %s: %s", grant_noun(grant), grant->id,
             or_else(grant_describe_gres(pool, grant), "?"));
    if (!idset_empty(&grant->cpus))
        text_add(&text, ", CPUs %s", or_else(idset_format(pool, &grant->cpus), "?"));
    if (grant->memory)
        text_add(&text, ", %s memory", or_else(format_size(pool, grant->memory), "?"));
    if (grant->end)
        text_add(&text, ", %s left", or_else(format_duration(pool, grant->end - now), "?"));
    else if (grant->kind != GRANT_JOB || grant->run)
        text_add(&text, ", no time limit");
    return text_get(&text);
}

void grant_write(struct text *body, const struct grant *grant)
{
    row_write(body, &grant_row, grant);
    rows_write(body, &gres_row, grant->gres, grant->n_gres);
}

int grant_read(const struct record *record, struct grant *ret, struct error *error)
{
    int r = record_get(record, &grant_row, ret, error);
    if (r >= 0)
        r = record_list(record, &gres_row, &ret->gres, &ret->n_gres, error);
    if (r < 0)
        return r;

    bool whole = grant_id_valid(ret->id) && ret->user;
    EACH (gres, ret->gres, ret->n_gres)
        whole = whole && gres->name;
    return whole ? 0 : fail(error, EINVAL, "%s: the record is damaged", record->path);
}
