/* The output of `qstat -x`, and the demand that it gives. */
#include "launcher/scheduler/torque.h"
#include "tests/fuzz/fuzz.h"

static void use_job(struct pool *pool, const struct torque_job *job)
{
    struct ledger ledger = ledger_new(pool, sample_node());
    struct error error = {0};
    struct strv skipped = {0};
    struct grant grant = {0};
    struct demand demand;

    require(streq(job->id, "4.head") && job->state && torque_hosts(pool, job));
    torque_describe(job, &grant);
    require(grant.memory >= 0 && grant.run > 0 && (!grant.end || grant.end > grant.start));
    if (!succeeded(torque_demand(pool, sample_node(), job, &demand, &skipped, &error), &error))
        return;
    require(demand.cpus > 0 && demand.wants.n <= WANTS_LIMIT);
    (void)succeeded(demand_check(pool, &ledger, &demand, &error), &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const char *text = pool_strndup(&pool, (const char *)data, size);
    struct error error = {0};
    struct torque_job job;

    if (succeeded(torque_parse(&pool, text, "4.head", &job, &error), &error))
        use_job(&pool, &job);
    return 0;
}
