#include "launcher/sched/torque.h"

#include "launcher/util/memory.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define UNKNOWN_JOB_STATUS 153

int torque_ask(const struct source_context *context, const char *id, struct torque_job *ret,
               struct error *error)
{
    struct outcome outcome;
    int r = program_run(context->pool, &context->tools, ARGV("qstat", "-x", id), &outcome, error);

    if (r < 0)
        return r;
    if (outcome.status == UNKNOWN_JOB_STATUS)
        return fail(error, ESRCH, "Torque does not know job %s", id);
    if (outcome.status)
        return program_fail(context->pool, "qstat", &outcome, error);
    return torque_parse(context->pool, outcome.output, id, ret, error);
}

/* The numbers that a list such as node7/0-1+node8/0 gives this node; hosts end with `suffix`. */
static int numbers_here(struct pool *pool, const char *list, const char *suffix, const char *node,
                        struct idset *ret, struct error *error)
{
    struct strv items = split(pool, list, "+");
    struct idset numbers;

    *ret = (struct idset){0};
    EACH_STRING (item, items) {
        const char *slash = strrchr(*item, '/');
        const char *host = slash ? pool_strndup(pool, *item, (size_t)(slash - *item)) : NULL;
        if (!host || !ends_with(host, suffix) || idset_parse(slash + 1, &numbers, error) < 0)
            return fail(error, EINVAL, "cannot read '%.60s' in qstat's answer", *item);
        if (is_same_host(pool_strndup(pool, host, strlen(host) - strlen(suffix)), node))
            idset_merge(ret, &numbers);
    }
    return 0;
}

/* Torque's number is the device's minor. Without NVIDIA's files it can only be the index. */
static int index_of_torque_gpu(struct pool *pool, const struct gres_list *list, int number)
{
    const char *file = pool_printf(pool, "/dev/nvidia%d", number);
    bool nvidia = false;

    EACH (gres, list->at, list->n) {
        if (!strcaseeq(gres->name, "gpu") || !gres->files.n)
            continue;
        if (!gres_is_slice(gres) && streq(gres->files.at[0], file))
            return gres->index;
        nvidia |= after_prefix(gres->files.at[0], "/dev/nvidia") != NULL;
    }
    return !nvidia && gres_list_find(list, "gpu", number) ? number : -1;
}

static int add_named_gpus(struct pool *pool, const struct inventory *inventory,
                          const struct torque_job *job, struct demand *demand, struct error *error)
{
    struct idset numbers;
    int r = numbers_here(pool, job->exec_gpus, "-gpu", inventory->node, &numbers, error);

    if (r < 0 || idset_empty(&numbers))
        return r;
    EACH_ID (number, &numbers) {
        int index = index_of_torque_gpu(pool, &inventory->gres, number);
        if (index < 0)
            return fail(error, ENODEV, "Torque gave GPU %d, which can never be met: %s has %s",
                        number, inventory->node, inventory_summary(pool, inventory, false));
        idset_add(&demand->indexes, index);
    }
    *PUSH(pool, demand->wants.at, demand->wants.n) =
        (struct want){.name = "gpu", .count = idset_count(&numbers)};
    return 0;
}

/* Maui only logs what it cannot read or does not know, and runs the job. So do we. */
static void add_items(struct pool *pool, const struct gres_list *list, struct strv items,
                      const char *prefix, int factor, struct demand *demand, struct strv *skipped)
{
    struct error ignored;

    EACH_STRING (item, items) {
        struct wants parsed = {0};
        bool known = false;
        if (demand->wants.n < WANTS_LIMIT &&
            wants_parse(pool, pool_printf(pool, "%s%s", prefix, *item), &parsed, &ignored) >= 0)
            EACH (gres, list->at, list->n)
                known |= strcaseeq(gres->name, parsed.at[0].name);
        if (!known) {
            strv_add(pool, skipped, *item);
            continue;
        }
        parsed.at[0].count = min_of(parsed.at[0].count, INT64_MAX / IDSET_SIZE) * factor;
        *PUSH(pool, demand->wants.at, demand->wants.n) = parsed.at[0];
    }
}

int torque_demand(struct pool *pool, const struct inventory *inventory,
                  const struct torque_job *job, struct demand *ret, struct strv *skipped,
                  struct error *error)
{
    struct strv extensions = split(pool, job->extensions, ";");
    struct idset slots;

    int r = numbers_here(pool, job->exec_host, "", inventory->node, &slots, error);
    if (r < 0)
        return r;
    if (idset_empty(&slots))
        return fail(error, EINVAL, "qstat does not show job %s on %s", job->id, inventory->node);

    *ret = (struct demand){.cpus = idset_count(&slots), .cpus_may_share = true};
    r = add_named_gpus(pool, inventory, job, ret, error);
    EACH_STRING (extension, extensions)
        if (strncasecmp(*extension, "GRES:", strlen("GRES:")) == 0)
            add_items(pool, &inventory->gres, split(pool, *extension + strlen("GRES:"), ":"),
                      "GRES:", ret->cpus, ret, skipped);
    add_items(pool, &inventory->gres, split(pool, job->gres, "+,%"), "", 1, ret, skipped);
    return r;
}

void torque_describe(const struct torque_job *job, struct grant *grant)
{
    int64_t walltime = 0, starts = 1;
    struct error ignored;

    (void)parse_number(job->start_time, INT32_MAX * INT64_C(8), &grant->start);
    (void)parse_number(job->start_count, INT32_MAX, &starts);
    if (job->walltime && !parse_number(job->walltime, INT32_MAX, &walltime))
        (void)parse_duration(job->walltime, &walltime, &ignored);
    /* A size without a unit is bytes here, which nobody means. */
    if (job->memory && !parse_number(job->memory, INT64_MAX, &(int64_t){0}))
        (void)parse_size(job->memory, &grant->memory, &ignored);
    grant->run = (int)max_of(starts, 1);
    grant->end = walltime && grant->start ? grant->start + walltime : 0;
}

const char *torque_hosts(struct pool *pool, const struct torque_job *job)
{
    struct strv items = split(pool, job->exec_host, "+"), hosts = {0};

    EACH_STRING (item, items)
        strv_add_new(pool, &hosts, pool_strndup(pool, *item, strcspn(*item, "/")));
    return strv_join(pool, &hosts, ",");
}

const char *torque_scope_name(struct pool *pool, const char *id)
{
    struct text name = {.pool = pool};

    text_add(&name, "gres-job-");
    for (; *id; id++)
        text_add(&name, strchr("[]", *id) ? "\\x%02x" : "%c", *id);
    text_add(&name, ".scope");
    return text_get(&name);
}

/* Only the prologue can give a job its devices, so only jobs that are already known are listed. */
static int list_jobs(const struct source_context *context, const uid_t *uid,
                     const struct strv *known, struct jobs *ret, struct error *error)
{
    (void)uid;
    *ret = (struct jobs){0};
    EACH_STRING (id, *known) {
        struct torque_job job = {.state = ""};
        struct grant facts = {0};
        int r = torque_ask(context, *id, &job, error);
        if (r < 0 && r != -ESRCH)
            return r;
        /* Completed, queued again, held or waiting: it has nothing here. */
        if (r < 0 || (job.state[0] && strchr("CQHW", job.state[0])))
            continue;
        torque_describe(&job, &facts);
        /* The count of starts lags during the prologue, so it is no proof of a new run. */
        *PUSH(context->pool, ret->at, ret->n) =
            (struct job){.id = *id, .start = facts.start, .end = facts.end};
    }
    return 0;
}

static const char *job_cgroup(const struct source_context *context, const char *id)
{
    const char *cgroup =
        pool_printf(context->pool, "/system.slice/%s", torque_scope_name(context->pool, id));
    return cgroup_populated(context->pool, cgroup) ? cgroup : NULL;
}

const struct source_ops torque_source = {
    .name = "Torque",
    .to_reserve = "qsub",
    .to_extend = "qalter -l walltime=TIME",
    .to_release = "qdel",
    .list = list_jobs,
    .job_cgroup = job_cgroup,
};
