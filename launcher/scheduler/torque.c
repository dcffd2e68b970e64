#include "launcher/scheduler/torque.h"

#include "launcher/scheduler/answers.h"
#include "launcher/scheduler/peers.h"
#include "launcher/scheduler/torque_check.h"
#include "launcher/scheduler/torque_hook.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define UNKNOWN_JOB_STATUS 153
#define UNUSED_JOB_ID "99999999"
#define MOM_PRIV "/var/spool/torque/mom_priv"

/* Returns -ESRCH if the server answers that it does not know the job. */
static int torque_ask(const struct scheduler_context *context, const char *id,
                      struct torque_job *ret, struct error *error)
{
    struct outcome outcome;
    int r = program_run(context->pool, &context->tools, ARGV("qstat", "-x", id), &outcome, error);

    if (r < 0)
        return r;
    if (outcome.status == UNKNOWN_JOB_STATUS)
        return fail(error, ESRCH, "Torque does not know job %s", id);
    if (outcome.status)
        return program_fail(context->pool, "qstat", &outcome, error);
    return answer_torque_job(context->pool, (struct answer){.text = outcome.output, .id = id}, ret,
                             error);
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
    int64_t starts = 1;
    struct error ignored;

    (void)parse_number(job->start_time, INT32_MAX * INT64_C(8), &grant->start);
    (void)parse_number(job->start_count, INT32_MAX, &starts);
    /* A size without a unit is bytes here, which nobody means. */
    if (job->memory && !parse_number(job->memory, INT64_MAX, &(int64_t){0}))
        (void)parse_size(job->memory, &grant->memory, &ignored);
    grant->run = (int)max_of(starts, 1);
    grant->end = walltime_end(grant->start, job->walltime);
}

const char *torque_hosts(struct pool *pool, const struct torque_job *job)
{
    struct strv items = split(pool, job->exec_host, "+"), hosts = {0};

    EACH_STRING (item, items)
        strv_add_new(pool, &hosts, pool_strndup(pool, *item, strcspn(*item, "/")));
    return strv_join(pool, &hosts, ",");
}

static bool runs_elsewhere(const struct scheduler_context *context, const struct torque_job *job)
{
    struct error unread;
    struct idset slots;

    return job->exec_host &&
           numbers_here(context->pool, job->exec_host, "", context->inventory->node, &slots,
                        &unread) >= 0 &&
           idset_empty(&slots);
}

static int ask_job(const struct scheduler_context *context, const char *id, struct job *ret,
                   struct error *error)
{
    struct torque_job job = {.state = ""};
    struct grant facts = {0};

    int r = torque_ask(context, id, &job, error);
    if (r < 0 && r != -ESRCH)
        return r;
    torque_describe(&job, &facts);
    /* The count of starts lags during the prologue, so it is no proof of a new run. */
    *ret = (struct job){.id = id, .start = facts.start, .end = facts.end};
    if (r < 0)
        ret->state = JOB_FORGOTTEN;
    else if ((job.state[0] &&
              strchr("CQHW", job.state[0])) || /* completed, queued, held, waiting */
             runs_elsewhere(context, &job))
        ret->state = JOB_OVER;
    return 0;
}

static int try_questions(const struct scheduler_context *context, struct error *error)
{
    return ask_job(context, UNUSED_JOB_ID, &(struct job){0}, error);
}

static int demand(const struct scheduler_context *context, const struct job_event *event,
                  struct grant *grant, struct demand *ret, struct strv *skipped,
                  struct error *error)
{
    struct torque_job job = {0};

    if (torque_ask(context, event->id, &job, error) < 0)
        return fail_within(error, -EIO, "could not ask Torque");
    torque_describe(&job, grant);
    grant->peers = job_peers(context, torque_hosts(context->pool, &job));
    return torque_demand(context->pool, context->inventory, &job, ret, skipped, error);
}

/* Torque delivers no output of an aborted job, and overwrites that of a requeued one. */
static void tell_refusal(const struct scheduler_context *context, const char *id,
                         const char *reason)
{
    char *comment = pool_printf(context->pool, "comment=pam_gres: %s", reason);

    /* qalter splits its argument at these. */
    for (char *c = strchr(comment, '=') + 1; (c = strpbrk(c, ",=\"'"));)
        *c = ' ';
    (void)program_run(context->pool, &context->tools, ARGV("qalter", "-W", comment, id),
                      &(struct outcome){0}, &(struct error){0});
}

static bool is_installed(struct pool *pool, const struct toolbox *tools)
{
    return program_find(pool, tools, "pbs_mom");
}

static void check_hooks(struct findings *findings, const struct scheduler_context *context,
                        enum severity unwired)
{
    (void)context;
    if (unwired != SEVERITY_NOTE)
        check_torque_hooks(findings, MOM_PRIV, unwired);
}

const struct scheduler torque_scheduler = {
    .is_installed = is_installed,
    .to_extend = "qalter -l walltime=TIME",
    .to_release = "qdel",
    .to_submit = "qsub",
    .setup_advice =
        "pbs_mom needs the hooks. In its mom_priv directory, run these, or call the hooks\n"
        "from the scripts that are there already.\n"
        "  install -m 755 /etc/gres/torque-prologue prologue\n"
        "  install -m 755 /etc/gres/torque-prologue prologue.parallel\n"
        "  install -m 755 /etc/gres/torque-epilogue epilogue\n"
        "  install -m 755 /etc/gres/torque-epilogue epilogue.parallel\n"
        "Add these lines to the file config there, and restart pbs_mom:\n"
        "  $job_starter /etc/gres/torque-starter\n"
        "  $cuda_visible_devices false",
    .ask_job = ask_job,
    .try_questions = try_questions,
    .hooks = ARGV("torque-prologue", "torque-epilogue"),
    .hook_phase = torque_hook_phase,
    .read_hook = torque_hook_read,
    .check_hooks = check_hooks,
    .demand = demand,
    .tell_refusal = tell_refusal,
};
