#include "launcher/allocate/allocate.h"
#include "launcher/ending/end_grant.h"
#include "launcher/jobs/end.h"
#include "launcher/jobs/start.h"
#include "launcher/jobs/sync.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/state/all_records.h"

static bool is_in_the_way(const struct grant *grant, const struct job_event *job)
{
    struct idset held = grant_gpus(grant);
    return streq(grant->id, job->id) || idset_overlap(&held, &job->gpus);
}

/* Whether a grant that is in the way looks like that of a job, or of a run, that is over. */
static bool is_leftover(struct view *view, const struct grant *grant, const struct job_event *job)
{
    struct scheduler_context context = view_scheduler_context(view, 0);

    if (!is_in_the_way(grant, job))
        return false;
    struct strv running = scheduler_of(view->node.source)->local_jobs(&context);
    return streq(grant->id, job->id) || !strv_has(&running, grant->id);
}

/* Others' endings are not this job's concern: a holder that is stuck there must not fail it. */
static int finish_leftovers(struct view *view, const struct job_event *job)
{
    struct all_records records;
    int r = all_records_load(&view->store, &records, &view->error);

    EACH_GRANT (grant, &records)
        if (r != -EBUSY && grant->state == GRANT_ENDING && is_leftover(view, grant, job))
            r = job_take_back(view, grant, NULL);
    return r;
}

static int clear_the_way(struct view *view, const struct job_event *job)
{
    int64_t deadline = monotonic_usec() + UPKEEP_PATIENCE / 2;
    struct all_records records;
    bool any = false;

    int r = all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records) {
        struct idset held = grant_gpus(grant);
        if (!is_leftover(view, grant, job))
            continue;
        /* The scheduler itself says here that the job runs again, if it names other GPUs. */
        if (streq(grant->id, job->id) && !idset_empty(&job->gpus) &&
            !idset_equal(&held, &job->gpus))
            (void)grant_mark_ending(view, grant, BECAUSE(END_JOB_OVER, JOB_REQUEUED));
        if (job_sync(view, grant, deadline - monotonic_usec()) < 0)
            log_problem("%s", view->error.text);
        any = true;
    }
    return any ? finish_leftovers(view, job) : r;
}

static int record_job(struct view *view, const struct job_event *job)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, job->uid);
    struct grant grant = {.id = job->id,
                          .name = job->name,
                          .uid = job->uid,
                          .user = job->user,
                          .source = view->node.source,
                          .state = GRANT_REPORTED,
                          .recorded = monotonic_usec(),
                          .start = time(NULL),
                          .end = job->end,
                          .partial = true};

    if (lock < 0)
        return lock;
    /* A login got here first, or the prolog runs late, at the job's first step. */
    if (access(store_user_path(&view->store, job->uid, "grant.", job->id), F_OK) == 0)
        return 0;
    EACH_ID (index, &job->gpus) {
        const struct gres *gpu = gres_list_find(&view->inventory.gres, "gpu", index);
        if (!gpu)
            return fail(&view->error, ENODEV, "job %s has gpu %d, which %s lacks; run gres check",
                        job->id, index, view->node.name);
        grant_take(view->pool, &grant, gpu, gpu->count);
        /* The prolog cannot tell a GPU from its shards, on which the scheduler may put a limit. */
        EACH (part, view->inventory.gres.at, view->inventory.gres.n)
            grant.gres[grant.n_gres - 1].capped |= part->capped && part->index == index;
    }
    return grant_publish(view, &grant);
}

static int report_job(struct view *view, const struct job_event *job)
{
    int r = record_job(view, job);

    if (r >= 0)
        gresd_wake(&view->store);
    return r;
}

int job_start_reported(struct view *view, const struct job_event *job)
{
    int cleared = clear_the_way(view, job);

    if (cleared == -EBUSY)
        return cleared;
    if (cleared < 0)
        log_problem("%s", view->error.text);
    return report_job(view, job);
}

int job_start_reported_plainly(struct view *view, const struct job_event *job)
{
    struct all_records records;
    int r = all_records_load(&view->store, &records, &view->error);

    EACH_GRANT (grant, &records)
        if (is_in_the_way(grant, job))
            return fail(&view->error, EAGAIN, "job %s is in the way", grant->id);
    return r < 0 ? r : report_job(view, job);
}
