/* Slurm as a source of grants. It uses the clients, never libslurm, to serve every release. */
#include "launcher/sched/slurm_parse.h"
#include "launcher/util/memory.h"
#include "launcher/util/process.h"
#include "pam_gres/confine/cgroup.h"

static int list_jobs(const struct source_context *context, const uid_t *uid,
                     const struct strv *known, struct jobs *ret, struct error *error)
{
    struct pool *pool = context->pool;
    const char *node = context->inventory->node, *output;
    /* By user and not by node, so that a refusal can mention a pending job. */
    const char *filter =
        uid ? pool_printf(pool, "--user=%u", *uid) : pool_printf(pool, "--nodelist=%s", node);

    (void)known;
    int r = program_output(
        pool, &context->tools,
        ARGV("squeue", "--noheader", "--all", "--states=all", filter, "--Format", SQUEUE_COLUMNS),
        &output, error);
    return r < 0 ? r : squeue_parse(pool, output, node, ret, error);
}

static const char *job_cgroup(const struct source_context *context, const char *id)
{
    const char *prefixes[] = {pool_printf(context->pool, "%s_", context->inventory->node), ""};

    EACH (prefix, prefixes, ARRAY_SIZE(prefixes)) {
        const char *cgroup =
            pool_printf(context->pool, "/system.slice/%sslurmstepd.scope/job_%s", *prefix, id);
        if (cgroup_populated(context->pool, cgroup))
            return cgroup;
    }
    return NULL;
}

static int ask_scontrol(const struct source_context *context, const struct job *job,
                        struct slurm_share *share, struct error *error)
{
    struct pool *pool = context->pool;
    const char *node = context->inventory->node, *output;

    if (job->handle[strspn(job->handle, "0123456789_+")])
        return fail(error, EINVAL, "squeue calls job %s '%.40s'", job->id, job->handle);
    int r = program_output(pool, &context->tools,
                           ARGV("scontrol", "--json", "show", "job", job->handle), &output, error);
    if (r == -ETIMEDOUT ||
        (r >= 0 && scontrol_parse_json(pool, output, job->id, node, share, error) >= 0))
        return r;
    r = program_output(pool, &context->tools, ARGV("scontrol", "-d", "show", "job", job->handle),
                       &output, error);
    return r < 0 ? r : scontrol_parse_text(pool, output, node, share, error);
}

static bool has_only_gpus(const struct inventory *inventory)
{
    EACH (gres, inventory->gres.at, inventory->gres.n)
        if (!strcaseeq(gres->name, "gpu"))
            return false;
    return true;
}

/* Slurm's own cgroup is exact where Slurm constrains the job; an empty value means it does not. */
static void read_job_cgroup(const struct source_context *context, struct grant *grant)
{
    const char *cgroup = job_cgroup(context, grant->id);
    struct error ignored;

    if (!cgroup)
        return;
    (void)idset_parse(or_else(file_value(context->pool, CGROUP_ROOT "%s/cpuset.cpus", cgroup), ""),
                      &grant->cpus, &ignored);
    grant->memory = cgroup_memory_limit(context->pool, cgroup);
}

static int take_share(const struct source_context *context, const struct job *job,
                      struct grant *grant, struct error *error)
{
    struct slurm_share share;
    struct grant taken = {0};

    int r = ask_scontrol(context, job, &share, error);
    if (r >= 0)
        r = slurm_take_gres(context->pool, context->inventory, share.gres, &taken, error);
    if (r < 0)
        return r;
    if (idset_empty(&grant->cpus))
        grant->cpus = slurm_share_cpus(context->inventory, &share);
    if (idset_empty(&grant->cpus))
        return fail(error, ENODEV, "Slurm gave CPUs that this node does not have; run gres check");
    grant->gres = taken.gres;
    grant->n_gres = taken.n_gres;
    grant->memory = grant->memory ? grant->memory : share.memory;
    return 0;
}

static int complete_grant(const struct source_context *context, const struct job *job,
                          struct grant *grant, struct error *error)
{
    bool reported = grant->partial; /* a prolog has named its GPUs */

    read_job_cgroup(context, grant);
    bool usable = reported && !idset_empty(&grant->cpus);
    if (job)
        grant->peers = source_peers(context, job->hosts);
    if (usable && grant->memory && has_only_gpus(context->inventory)) {
        grant->partial = false;
        return 0;
    }

    int r = job ? take_share(context, job, grant, error) : -EAGAIN;
    if (r >= 0)
        grant->partial = false;
    /* The prolog's GPUs and the cgroup's CPUs are part of the truth, and enough to log in with. */
    return usable ? 0 : r;
}

const struct source_ops slurm_source = {
    .name = "Slurm",
    .to_reserve = "salloc or sbatch",
    .to_extend = "scontrol update JobId=ID TimeLimit=TIME",
    .to_release = "scancel",
    .list = list_jobs,
    .complete = complete_grant,
    .job_cgroup = job_cgroup,
};
