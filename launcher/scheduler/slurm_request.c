#include "launcher/scheduler/slurm_request.h"

#include "launcher/allocate/allocate.h"
#include "launcher/scheduler/slurm_hook.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

/* One job's part of the text. A user's name or comment can add words to it, and remove none. */
struct listing {
    struct strv words;
    bool ambiguous;
};

/* The position of the only word with the key, or the number of words if there is none. */
static size_t find_key(struct listing *listing, const char *key, bool required)
{
    size_t found = listing->words.n;

    for (size_t i = 0; i < listing->words.n; i++) {
        if (!after_prefix(listing->words.at[i], key))
            continue;
        listing->ambiguous |= found < i;
        found = i;
    }
    listing->ambiguous |= required && found == listing->words.n;
    return found;
}

static const char *value_at(const struct listing *listing, size_t position, const char *key)
{
    return position < listing->words.n ? after_prefix(listing->words.at[position], key) : NULL;
}

static const char *value_of(struct listing *listing, const char *key, bool required)
{
    return value_at(listing, find_key(listing, key, required), key);
}

/* Items are like gres:gpu:a100:2, gres/shard:1 or gres/gpu=1. Only GPUs need no count. */
static const char *read_request(struct pool *pool, struct listing *listing)
{
    static const char *const keys[] = {
        "TresPerNode=", "TresPerJob=", "TresPerSocket=", "TresPerTask="};
    struct strv request = {0};
    bool enough = true;

    EACH (key, keys, ARRAY_SIZE(keys)) {
        struct strv items = split(pool, value_of(listing, *key, false), ",");
        EACH_STRING (item, items) {
            struct strv parts = split(pool, *item, ":/=");
            bool prefixed = parts.n > 1 && streq(parts.at[0], "gres");
            if (parts.n && streq(parts.at[0], "cpu"))
                continue;
            enough &= prefixed && (key == keys || streq(parts.at[1], "gpu"));
            if (prefixed)
                strv_add(pool, &request,
                         strv_join(pool, &(struct strv){parts.at + 1, parts.n - 1}, ":"));
        }
    }
    return enough ? strv_join(pool, &request, ",") : NULL;
}

static bool read_listing(struct pool *pool, const char *text, struct job *ret)
{
    struct listing listing = {split(pool, text, " \t\r\n"), false};
    const char *array = value_at(&listing, 1, "ArrayJobId=");
    const char *task = value_at(&listing, 2, "ArrayTaskId=");
    size_t sharing = find_key(&listing, "OverSubscribe=", true);
    /* From 26.05 on, a word of its own tells. */
    const char *exclusive = value_at(&listing, sharing + 1, "Exclusive=");
    int64_t restarts = 0;

    *ret = (struct job){.id = value_at(&listing, 0, "JobId="),
                        .name = array && task ? pool_printf(pool, "%s_%s", array, task) : NULL,
                        .hosts = value_of(&listing, "NodeList=", true),
                        .request = read_request(pool, &listing),
                        .exclusive =
                            exclusive ? streq(exclusive, "NODE")
                                      : streq(value_at(&listing, sharing, "OverSubscribe="), "NO")};
    (void)parse_number(value_of(&listing, "StartTime=", true), INT64_MAX, &ret->start);
    ret->end = slurm_job_end(ret->start, value_of(&listing, "EndTime=", true));
    /* Only squeue counts the components of a heterogeneous job. */
    if (!parse_number(value_of(&listing, "Restarts=", true), 1 << 30, &restarts) ||
        value_at(&listing, 1, "HetJobId="))
        return false;
    ret->run = (int)restarts + 1;
    return ret->id && !listing.ambiguous;
}

/*
 * An array's own id, which its last task has, lists every task. A user could imitate such a list,
 * but the true request would be in one of its parts, so they all have to ask for the same. Of the
 * rest only the name, which starts a part, is then sure to be true.
 */
bool scontrol_parse_request(struct pool *pool, const char *output, const char *id, struct job *ret)
{
    struct job first = {0}, job;
    int matches = 0, parts = 0;

    while (output[strspn(output, " \t\r\n")]) {
        const char *end = or_else(strstr(output, "\n\n"), strchr(output, '\0'));
        if (!read_listing(pool, pool_strndup(pool, output, (size_t)(end - output)), &job))
            return false;
        first = parts++ ? first : job;
        if (!streq(job.request, first.request) || job.exclusive != first.exclusive)
            return false;
        if (streq(job.id, id) && ++matches)
            *ret = job;
        output = end + strspn(end, "\n");
    }
    if (matches == 1 && parts > 1)
        *ret = (struct job){
            .id = id, .name = ret->name, .request = first.request, .exclusive = first.exclusive};
    return matches == 1;
}

static bool take_want(struct pool *pool, const struct inventory *inventory, const struct want *want,
                      const struct idset *gpus, struct grant *taken)
{
    bool shared = gres_name_is_shared(want->name);

    if (!shared && !streq(want->name, "gpu")) {
        const struct gres *only = NULL;
        int matches = 0;
        EACH (gres, inventory->gres.at, inventory->gres.n)
            if (want_matches(&inventory->gres, want, gres) && ++matches)
                only = gres;
        if (matches != 1 || only->index != NO_INDEX)
            return false;
        grant_take(pool, taken, only, want->count);
        return true;
    }
    EACH_ID (index, gpus) {
        const struct gres *gres = gres_list_find(&inventory->gres, want->name, index);
        if (!gres)
            return false;
        grant_take(pool, taken, gres, shared ? min_of(want->count, gres->count) : 1);
    }
    return shared ? idset_count(gpus) == 1 : !idset_empty(gpus);
}

/* Slurm sets the prolog's list anew for each kind of GPU that a job has, so only the last stays. */
bool slurm_take_request(struct pool *pool, const struct inventory *inventory, const struct job *job,
                        struct grant *grant)
{
    struct idset gpus = grant_gpus(grant);
    struct grant taken = {0};
    struct wants wants = {0};
    int kinds_of_gpu = 0;

    if (!job->request || job->exclusive ||
        (*job->request && wants_parse(pool, job->request, &wants, &(struct error){0}) < 0))
        return false;
    EACH (want, wants.at, wants.n) {
        kinds_of_gpu += gres_name_is_shared(want->name) || streq(want->name, "gpu");
        if (!take_want(pool, inventory, want, &gpus, &taken))
            return false;
    }
    if (kinds_of_gpu != !idset_empty(&gpus))
        return false;
    grant->gres = taken.gres;
    grant->n_gres = taken.n_gres;
    return true;
}

bool slurm_prolog_tells_all(const struct inventory *inventory)
{
    EACH (gres, inventory->gres.at, inventory->gres.n)
        if (!strcaseeq(gres->name, "gpu") || !streq(gres->type, inventory->gres.at->type))
            return false;
    return true;
}
