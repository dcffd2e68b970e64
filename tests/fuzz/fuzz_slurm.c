/* What Slurm's programs print. The input is tried as each, and as the name of a job. */
#include "launcher/allocate/allocate.h"
#include "launcher/inventory/slurmd.h"
#include "launcher/scheduler/slurm_parse.h"
#include "launcher/scheduler/slurm_request.h"
#include "tests/fuzz/fuzz.h"

static void use_share(struct pool *pool, const struct slurm_share *share)
{
    struct idset cpus = slurm_share_cpus(sample_node(), share);
    struct error error = {0};
    struct grant grant = {0};

    require(share->memory >= 0 && idset_next(&cpus, 16) < 0);
    if (succeeded(slurm_take_gres(pool, sample_node(), share->gres, &grant, &error), &error))
        EACH (gres, grant.gres, grant.n_gres)
            require(gres->count > 0 && inventory_position(sample_node(), gres) >= 0);
}

/* Whatever its owner calls a job, the answer is the true one or a refusal. */
static void try_forgery(struct pool *pool, const char *text)
{
    const char *running = "NodeList=n1\n Nodes=n1 CPU_IDs=2 Mem=1 GRES=", *pending = "NodeList=";
    struct error error = {0};
    struct slurm_share share;

#define JOB(lines) pool_printf(pool, "JobName=%s\n %s\n Comment=%s\n", text, lines, text)
    if (scontrol_parse_text(pool, JOB(running), "n1", &share, &error) >= 0)
        require(!*share.gres && share.memory == 1 << 20 &&
                streq(idset_format(pool, &share.cpu_ids), "2"));
    require(scontrol_parse_text(pool, JOB(pending), "n1", &share, &error) < 0);

    struct job job;
    if (scontrol_parse_request(
            pool,
            pool_printf(pool,
                        "JobId=7 JobName=%s\n Restarts=0 StartTime=1 EndTime=2 NodeList=n1\n "
                        "OverSubscribe=OK Contiguous=0 TresPerNode=gres:gpu:1\n Comment=%s\n",
                        text, text),
            "7", &job))
        require((job.end == 2 || !job.run) && !job.exclusive &&
                (!job.request || after_prefix(job.request, "gpu:1")));
}

static void try_request(struct pool *pool, const char *text)
{
    struct grant grant = {0};
    struct job job;

    grant_take(pool, &grant, sample_node()->gres.at, 1);
    (void)scontrol_parse_drain(pool, text, grant.gres);
    (void)scontrol_text_is_cancelled(pool, text, "7", false);
    if (scontrol_parse_request(pool, text, "7", &job) &&
        slurm_take_request(pool, sample_node(), &job, &grant))
        EACH (gres, grant.gres, grant.n_gres)
            require(inventory_position(sample_node(), gres) >= 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const char *text = pool_strndup(&pool, (const char *)data, size);
    struct error error = {0};
    struct slurm_share share;
    struct gres_list list;
    struct jobs jobs;

    if (succeeded(scontrol_parse_text(&pool, text, "n1", &share, &error), &error))
        use_share(&pool, &share);
    if (succeeded(scontrol_parse_json(&pool, text, "7", "n1", &share, &error), &error))
        use_share(&pool, &share);
    if (succeeded(squeue_parse(&pool, text, "n1", &jobs, &error), &error))
        EACH (job, jobs.at, jobs.n)
            require(grant_id_valid(job->id) && job->run > 0);
    if (succeeded(slurmd_parse(&pool, text, &list, &error), &error))
        check_numbering(list);
    try_request(&pool, text);
    try_forgery(&pool, text);
    return 0;
}
