#include "pam_gres/grant/grant.h"

#include "pam_gres/base/quantity.h"

#define ID_LIMIT 128
#define FRESH_SECONDS 30

const char *const grant_kind_names[] = {"job", "reservation", "run", "login", "submit", NULL};
const char *const grant_state_names[] = {"reported", "booked", "active", "ending", NULL};

const struct kind_traits grant_kinds[] = {
    [GRANT_JOB] = {.joinable = true},
    [GRANT_RESERVATION] = {.is_lease = true, .joinable = true, .outlasts_reboot = true},
    [GRANT_RUN] = {.is_lease = true, .ends_with_work = true, .has_command = true},
    [GRANT_LOGIN] = {.is_lease = true, .ends_with_work = true, .has_login_terms = true},
    [GRANT_SUBMIT] = {.is_lease = true,
                      .ends_with_work = true,
                      .has_command = true,
                      .supervised = true},
};

/* clang-format off */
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
    FIELD("Name", struct grant, name),
    FIELD("Asked", struct grant, asked),
    FIELD("Run", struct grant, run),
    FIELD("Components", struct grant, components),
    FIELD("Preempted", struct grant, preempted),
    FIELD("Freezer", struct grant, freezer),
    FIELD("Followed", struct grant, followed),
    FIELD("Peers", struct grant, peers),
    FIELD("Epoch", struct grant, epoch),
    GRANT_MORE_FIELDS
};
/* clang-format on */

const struct row_type grant_row = RECORD_TYPE("Grant", 1, struct grant, grant_fields);

bool grant_name_valid(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-[]+";
    size_t length = name ? strspn(name, allowed) : 0;
    return length > 0 && length <= ID_LIMIT && !name[length] && !strchr(".-+", name[0]);
}

bool grant_id_valid(const char *id)
{
    return grant_name_valid(id) && !strchr(id, '+');
}

const char *grant_name(const struct grant *grant)
{
    return or_else(grant->name, grant->id);
}

bool grant_joinable(const struct grant *grant)
{
    return grant->state == GRANT_ACTIVE && !grant->suspended && KIND(grant)->joinable;
}

void grant_follow_clock(struct grant *grant, int64_t epoch)
{
    int64_t *times[] = {&grant->start, &grant->end, GRANT_MORE_TIMES(grant)};
    int64_t step = grant->epoch ? (epoch - grant->epoch) / USEC_PER_SEC : 0;

    grant->epoch += step * USEC_PER_SEC;
    EACH (time, times, ARRAY_SIZE(times))
        **time += **time ? step : 0;
}

bool job_limit_is_stale(const struct grant *grant, int64_t now)
{
    int64_t age = now - (grant->asked ? grant->asked : grant->start);
    return !KIND(grant)->is_lease && grant->state != GRANT_ENDING &&
           (age < -FRESH_SECONDS || age >= FRESH_SECONDS);
}

const char *grant_noun(const struct grant *grant)
{
    return !KIND(grant)->is_lease ? "job" : "lease";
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
        sum->name = pool_printf(pool, "%s,%s", grant_name(sum), grant_name(part));
        if (!sum->name)
            return -ENOMEM;
        sum->id = pool_printf(pool, "%s,%s", sum->id, part->id);
        sum->memory = sum->memory && part->memory ? sum->memory + part->memory : 0;
        sum->end = lower_limit(sum->end, part->end);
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

    text_add(&text, "%s %s: %s", grant_noun(grant), grant_name(grant),
             or_else(grant_describe_gres(pool, grant), "?"));
    if (!idset_empty(&grant->cpus))
        text_add(&text, ", CPUs %s", or_else(idset_format(pool, &grant->cpus), "?"));
    if (grant->memory)
        text_add(&text, ", %s memory", or_else(format_size(pool, grant->memory), "?"));
    if (grant->suspended || grant->preempted)
        text_add(&text, grant->suspended ? ", suspended" : ", preempted");
    if (grant->suspended) /* its time stands still, and its end will move */
        return text_get(&text);
    if (grant->end)
        text_add(&text, ", %s left", or_else(format_duration(pool, grant->end - now), "?"));
    else if (KIND(grant)->is_lease || grant->run)
        text_add(&text, ", no time limit");
    return text_get(&text);
}

int grant_read(const struct record *record, struct grant *ret, struct error *error)
{
    int r = record_get(record, &grant_row, ret, error);
    if (r >= 0)
        r = record_list(record, &gres_row, &ret->gres, &ret->n_gres, error);
    if (r >= 0)
        r = GRANT_READ_MORE_ROWS(record, ret, error);
    if (r < 0)
        return r;

    bool whole = grant_id_valid(ret->id) && ret->user;
    EACH (gres, ret->gres, ret->n_gres)
        whole = whole && gres->name;
    return whole ? 0 : fail(error, EINVAL, "%s: the record is damaged", record->path);
}
