/* The part of a grant that a request or a step gets. */
#include "launcher/allocate/subset.h"
#include "tests/unit/support.h"

#define GRES_CONF \
    "Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-1\n" \
    "Name=gpu Type=tesla File=/dev/nvidia2 Cores=2-3\n" \
    "Name=nic File=/dev/nic0\n"

static struct grant grant_of(const struct inventory *inventory, const char *id,
                             const char *positions, const char *cpus)
{
    struct grant grant = {.id = id, .state = GRANT_ACTIVE, .cpus = ids(cpus), .memory = 1 << 30};
    struct idset taken = ids(positions);

    EACH_ID (position, &taken)
        grant_take(scratch, &grant, &inventory->gres.at[position], 1);
    return grant;
}

static const char *narrowed(struct request request)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant job = grant_of(&inventory, "7", "1-2", "2-5");

    if (grant_subset(scratch, &inventory, &job, &request, &problem) < 0)
        return NULL;
    return grant_describe(scratch, &job, 0);
}

TEST(a_request_only_narrows_a_job)
{
    expect(narrowed((struct request){.gres = "gpu:tesla"}),
           "job 7: gpu 2 (tesla), CPUs 2-5, 1G memory");
    expect(narrowed((struct request){.indexes = ids("2"), .cpus = 1, .memory = 1 << 20}),
           "job 7: gpu 2 (tesla), CPUs 4, 1M memory");
    expect(narrowed((struct request){.cpus = 4}),
           "job 7: gpu 1 (a100), gpu 2 (tesla), CPUs 2-5, 1G memory");
    expect(narrowed((struct request){.gres = "gpu:a100:2"}), FAILS "can only narrow");
    expect(narrowed((struct request){.indexes = ids("0")}), FAILS "can only narrow");
    expect(narrowed((struct request){.gres = "nic"}), FAILS "can only narrow");
    expect(narrowed((struct request){.cpus = 5}), FAILS "can only narrow");
    expect(narrowed((struct request){.memory = INT64_C(2) << 30}), FAILS "can only narrow");
}

static const char *out_of_two_jobs(struct request request)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant jobs[] = {grant_of(&inventory, "7", "0", "0-1"),
                           grant_of(&inventory, "8", "2", "4-5")};
    struct holdings holdings = {.grants = jobs, .n_grants = 2};
    struct grant sum = {0};

    EACH (job, jobs, ARRAY_SIZE(jobs))
        expect_ok(grant_merge(scratch, &sum, job));
    expect_ok(grant_subset_of_sum(scratch, &inventory, &holdings, &sum, &request, &problem));
    return grant_describe(scratch, &sum, 0);
}

TEST(a_request_depends_only_on_the_jobs_that_it_needs)
{
    expect(out_of_two_jobs((struct request){.indexes = ids("2")}),
           "job 8: gpu 2 (tesla), CPUs 4-5, 1G memory");
    expect(out_of_two_jobs((struct request){.indexes = ids("2"), .cpus = 3}),
           "job 7,8: gpu 2 (tesla), CPUs 0,4-5, 2G memory");
    expect(out_of_two_jobs((struct request){.gres = "gpu:2"}),
           "job 7,8: gpu 0 (a100), gpu 2 (tesla), CPUs 0-1,4-5, 2G memory");
}

TEST(a_request_passes_over_what_is_withheld)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant job = grant_of(&inventory, "7", "0-1", "0-3");

    job.gres[0].withheld = true;
    expect_error(
        grant_subset(scratch, &inventory, &job, &(struct request){.gres = "gpu:2"}, &problem),
        "can only narrow");
    expect_ok(grant_subset(scratch, &inventory, &job, &(struct request){.gres = "gpu"}, &problem));
    expect(grant_describe(scratch, &job, 0), "job 7: gpu 1 (a100), CPUs 0-3, 1G memory");
}

TEST(a_step_cannot_claim_more_than_its_job)
{
    struct inventory inventory = inventory_of(GRES_CONF, "pack:2 core:2 pu:2");
    struct grant job = grant_of(&inventory, "7", "1-3", "2-5");
    struct idset gpus = ids("0,2"), cpus = ids("4-7");

    grant_subset_for_step(scratch, &job, &gpus, &cpus);
    expect(grant_describe(scratch, &job, 0), "job 7: gpu 2 (tesla), nic 0, CPUs 4-5, 1G memory");
}
