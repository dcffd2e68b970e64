/* The JSON of OpenPBS's commands, and the demand that a job in it gives. */
#include "launcher/allocate/allocate.h"
#include "launcher/scheduler/pbs_check.h"
#include "launcher/scheduler/pbs_job.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    const char *text = pool_strndup(&pool, (const char *)data, size);
    struct ledger ledger = ledger_new(&pool, sample_node());
    struct findings findings = {.pool = &pool};
    json_auto_t *answer = NULL;
    struct error error = {0};
    struct grant grant = {0};
    struct demand demand;
    struct pbs_job job;

    if (succeeded(pbs_parse_listing(&pool, text, "4.head", &job, &error), &error))
        require(*job.state);
    if (!succeeded(pbs_parse_json(&pool, text, &answer, &error), &error))
        return 0;
    pbs_check_counts(&findings, sample_node(), "n1", answer);
    pbs_check_suspension(&findings, answer);
    if (!succeeded(pbs_parse_job(&pool, text, "4.head", &job, &error), &error) ||
        !succeeded(pbs_demand(&pool, sample_node(), "n1", &job, &grant, &demand, &error), &error))
        return 0;
    require(demand.cpus > 0 && grant.memory >= 0 && walltime_end(1, job.walltime) >= 0 &&
            pbs_hosts(&pool, &job));
    EACH (want, demand.wants.at, demand.wants.n)
        require(want->count > 0);
    (void)succeeded(demand_check(&pool, &ledger, &demand, &error), &error);
    return 0;
}
