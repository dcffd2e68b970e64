#include "launcher/broker/books.h"
#include "launcher/broker/burial.h"
#include "launcher/broker/census.h"
#include "launcher/broker/ending.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/hooks.h"
#include "launcher/broker/jobs.h"
#include "launcher/broker/log.h"
#include "launcher/sched/allocate.h"

int job_ends(struct broker *broker, const struct hooked_job *job, const char *reason)
{
    struct grant grant;

    /* First, so that a login that is asking the scheduler now cannot record the job after us. */
    job_bury(broker, job->uid, job->id);
    int r = broker_lock(broker, LOCK_USER, job->uid);
    close_fd(&r);

    r = store_load_grant(&broker->store, job->uid, job->id, &grant, &broker->error);
    if (r < 0 && r != -ENOENT) { /* a damaged record, which this replaces */
        (void)fence_sync(broker, job->uid, 0);
        r = store_load_grant(&broker->store, job->uid, job->id, &grant, &broker->error);
    }
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    r = grant_end(broker, &grant, reason);
    broker_wake(broker);
    return r;
}

static struct idset gpus_of(const struct grant *grant)
{
    struct idset indexes = {0};

    EACH (gres, grant->gres, grant->n_gres)
        if (gres_is_gpu(gres))
            idset_add(&indexes, gres->index);
    return indexes;
}

static bool is_in_the_way(const struct grant *grant, const char *id, const struct idset *gpus)
{
    struct idset held = gpus_of(grant);
    return streq(grant->id, id) || idset_overlap(&held, gpus);
}

/* Whether a grant that is in the way looks like that of a job, or of a run, that is over. */
static bool is_leftover(struct broker *broker, const struct grant *grant, const char *id,
                        const struct idset *gpus)
{
    struct source_context context = broker_source(broker, 0);

    return is_in_the_way(grant, id, gpus) &&
           (streq(grant->id, id) || !slurm_source.job_cgroup(&context, grant->id));
}

/* Others' endings are not this job's concern: a holder that is stuck there must not fail it. */
static int finish_leftovers(struct broker *broker, const struct hooked_job *job,
                            const struct idset *gpus)
{
    struct census census;
    int r = census_load(&broker->store, &census, &broker->error);

    EACH_GRANT (grant, &census)
        if (r != -EBUSY && grant->state == GRANT_ENDING &&
            is_leftover(broker, grant, job->id, gpus))
            r = grant_end(broker, grant, NULL);
    return r;
}

static int clear_the_way(struct broker *broker, const struct hooked_job *job,
                         const struct idset *gpus)
{
    bool doubt = false, ending = false;
    struct census census;
    const char *notice;

    int r = census_load(&broker->store, &census, &broker->error);
    EACH_GRANT (grant, &census) {
        struct idset held = gpus_of(grant);
        if (!is_leftover(broker, grant, job->id, gpus))
            continue;
        /* Slurm itself says here that the job runs again, if it names other GPUs. */
        if (streq(grant->id, job->id) && !idset_empty(gpus) && !idset_equal(&held, gpus))
            (void)grant_mark_ending(broker, grant, "the job was requeued");
        ending |= grant->state == GRANT_ENDING;
        doubt |= grant->state != GRANT_ENDING;
    }
    if (doubt && jobs_sync(broker, NULL, UPKEEP_PATIENCE / 2, &notice) < 0)
        log_problem("%s", broker->error.text);
    return doubt || ending ? finish_leftovers(broker, job, gpus) : r;
}

static int record_job(struct broker *broker, const struct hooked_job *job, const struct idset *gpus)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, job->uid);
    struct grant grant = {.id = job->id,
                          .uid = job->uid,
                          .user = job->user,
                          .source = SOURCE_SLURM,
                          .state = GRANT_REPORTED,
                          .recorded = monotonic_usec(),
                          .start = time(NULL),
                          .partial = true};

    if (lock < 0)
        return lock;
    /* A login got here first, or the prolog runs late, at the job's first step. */
    if (access(store_user_path(&broker->store, job->uid, "grant.", job->id), F_OK) == 0)
        return 0;
    EACH_ID (index, gpus) {
        const struct gres *gpu = gres_list_find(&broker->inventory.gres, "gpu", index);
        if (!gpu)
            return fail(&broker->error, ENODEV, "job %s has gpu %d, which %s lacks; run gres check",
                        job->id, index, broker->node.name);
        grant_take(broker->pool, &grant, gpu, gpu->count);
    }
    return grant_publish(broker, &grant);
}

static int report_job(struct broker *broker, const struct hooked_job *job, const struct idset *gpus)
{
    int r = record_job(broker, job, gpus);

    /* Only a user who is logged in has a fence that needs the GPUs now. */
    if (r >= 0 && slice_is_active(broker, job->uid))
        broker_wake(broker);
    return r;
}

int slurm_job_starts(struct broker *broker, const struct hooked_job *job, const struct idset *gpus)
{
    int cleared = clear_the_way(broker, job, gpus);

    if (cleared == -EBUSY)
        return cleared;
    if (cleared < 0)
        log_problem("%s", broker->error.text);
    return report_job(broker, job, gpus);
}

int slurm_job_starts_plainly(struct broker *broker, const struct hooked_job *job,
                             const struct idset *gpus)
{
    struct census census;
    int r = census_load(&broker->store, &census, &broker->error);

    EACH_GRANT (grant, &census)
        if (is_in_the_way(grant, job->id, gpus))
            return fail(&broker->error, EAGAIN, "job %s is in the way", grant->id);
    return r < 0 ? r : report_job(broker, job, gpus);
}
