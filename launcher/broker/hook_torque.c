#include "launcher/broker/ending.h"
#include "launcher/broker/fence.h"
#include "launcher/broker/hooks.h"
#include "launcher/broker/jobs.h"
#include "launcher/broker/log.h"
#include "launcher/broker/queue.h"
#include "launcher/broker/survey.h"
#include "launcher/broker/systemd.h"
#include "launcher/sched/torque.h"
#include "pam_gres/confine/verify.h"

#define QSTAT_PATIENCE (4 * USEC_PER_SEC) /* pbs_mom stalls while a prologue runs */

static int learn_demand(struct broker *broker, struct grant *grant, struct demand *ret)
{
    struct source_context context = broker_source(broker, QSTAT_PATIENCE);
    struct strv skipped = {0};
    struct torque_job job;

    int r = torque_ask(&context, grant->id, &job, &broker->error);
    if (r < 0)
        return fail(&broker->error, EIO, "could not ask Torque: %s", broker->error.text);
    r = torque_demand(broker->pool, &broker->inventory, &job, ret, &skipped, &broker->error);
    if (r < 0)
        return r;
    EACH_STRING (name, skipped)
        log_problem("job %s asks for the GRES '%.60s', which %s does not have; skipped", grant->id,
                    *name, broker->node.name);
    grant->start = time(NULL);
    torque_describe(&job, grant);
    grant->peers = source_peers(&context, torque_hosts(broker->pool, &job));
    return 0;
}

static int book(struct broker *broker, const struct demand *demand, struct grant *grant)
{
    struct allocation allocation;
    struct census census;
    AUTO_FD int lock = booking_begin(broker, &census);

    if (lock < 0)
        return lock;

    struct ledger ledger = survey_ledger(broker, &census);
    int r = demand_check(broker->pool, &ledger, demand, &broker->error);
    if (r < 0)
        return r;
    if (allocate(broker->pool, &ledger, demand, &allocation) != SHORT_OF_NOTHING)
        return fail(&broker->error, EBUSY, "%s is still in use on %s",
                    wants_format(broker->pool, &demand->wants), broker->node.name);
    allocation_fill(broker->pool, &broker->inventory, &allocation, grant);
    r = booking_add(broker, &census, grant);
    return r < 0 ? r : survey_shared_cores(broker, &census);
}

static void end_jobs_that_are_over(struct broker *broker)
{
    struct census census;
    const char *notice;

    (void)jobs_sync(broker, NULL, QSTAT_PATIENCE, &notice);
    (void)census_load(&broker->store, &census, &broker->error);
    EACH_GRANT (grant, &census)
        if (grant->state == GRANT_ENDING)
            (void)grant_end(broker, grant, NULL);
}

static int confine(struct broker *broker, const struct grant *grant, pid_t process)
{
    struct pool *pool = broker->pool;
    struct scope scope = torque_job_scope(pool, grant);
    const char *cgroup = pool_printf(pool, "/system.slice/%s", scope.unit);
    struct new_scope unit = {.unit = scope.unit,
                             .slice = "system.slice",
                             .description = pool_printf(pool, "Torque job %s", grant->id),
                             .pid = process};

    if (!broker->node.audit)
        limits_of_scope(pool, &broker->node, &scope, &unit.limits);
    int r = systemd_start_scope(broker, &unit);
    if (r < 0 || broker->node.audit)
        return r;
    r = verify_scope(pool, process, cgroup, &scope, &broker->error);
    return r < 0 ? r : verify_filter_attached(pool, cgroup, &broker->error);
}

int torque_job_starts(struct broker *broker, const struct hooked_job *job, pid_t process)
{
    struct grant grant = {
        .id = job->id, .uid = job->uid, .user = job->user, .source = SOURCE_TORQUE};
    struct demand demand;

    if (broker->node.problem)
        return fail(&broker->error, EINVAL, "%s", broker->node.problem);
    int r = job_ends(broker, job, "the job was started again");
    if (r >= 0)
        r = learn_demand(broker, &grant, &demand);
    if (r < 0)
        return r;

    r = book(broker, &demand, &grant);
    if (r == -EBUSY) { /* Maui counts them as free, so an epilogue may have been missed */
        end_jobs_that_are_over(broker);
        r = book(broker, &demand, &grant);
    }
    if (r >= 0 && process)
        r = confine(broker, &grant, process);
    if (r >= 0 && fence_sync(broker, grant.uid, 0) < 0)
        log_problem("%s", broker->error.text); /* that only keeps logins out */

    /* Only marked: the scope may hold the process that has yet to tell pbs_mom of the failure. */
    struct error reason = broker->error;
    if (r < 0 && grant.recorded)
        (void)grant_mark_ending(broker, &grant, "it could not be confined");
    else
        broker_wake(broker);
    broker->error = reason;
    return r;
}
