/* What root takes from a parser that a user has subverted. */
#include "tests/unit/support.h"

#include "launcher/scheduler/answers.h"

static struct job job;
static struct slurm_share share;
static struct pbs_job pbs;
static struct torque_job torque;

/* Each parser returns what the test has set, and fails if it runs outside the sandbox. */
static int confined(struct error *error)
{
    return access("/", F_OK) < 0 ? 0 : fail(error, EINVAL, "the parser is not confined");
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(squeue_parse) __wrap_squeue_parse;
int __wrap_squeue_parse(struct pool *pool, const char *output, const char *node, struct jobs *ret,
                        struct error *error)
{
    (void)pool, (void)output, (void)node;
    *ret = (struct jobs){&job, 1};
    return confined(error);
}

__typeof__(scontrol_parse_text) __wrap_scontrol_parse_text;
int __wrap_scontrol_parse_text(struct pool *pool, const char *output, const char *node,
                               struct slurm_share *ret, struct error *error)
{
    (void)pool, (void)output, (void)node;
    *ret = share;
    return confined(error);
}

__typeof__(pbs_parse_listing) __wrap_pbs_parse_listing;
int __wrap_pbs_parse_listing(struct pool *pool, const char *output, const char *id,
                             struct pbs_job *ret, struct error *error)
{
    (void)pool, (void)output, (void)id;
    *ret = pbs;
    return confined(error);
}

__typeof__(torque_parse) __wrap_torque_parse;
int __wrap_torque_parse(struct pool *pool, const char *xml, const char *id, struct torque_job *ret,
                        struct error *error)
{
    (void)pool, (void)xml, (void)id;
    *ret = torque;
    return confined(error);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const struct answer about_7 = {.text = "", .id = "7", .node = "n1"};

TEST(slurm_jobs_are_checked)
{
    static const struct job lies[] = {
        {.id = NULL},
        {.id = "../7"},
        {.id = "7", .run = -1},
        {.id = "7", .components = -1},
        {.id = "7", .start = -1},
        {.id = "7", .end = -1},
        {.id = "7", .cause = "call this number"},
    };
    struct jobs jobs;

    job = (struct job){.id = "7", .state = JOB_OVER, .cause = JOB_CANCELLED};
    expect_ok(answer_slurm_jobs(scratch, about_7, &jobs, &problem));
    expect(jobs.at[0].cause, JOB_CANCELLED);
    EACH (lie, lies, ARRAY_SIZE(lies)) {
        job = *lie;
        expect_error(answer_slurm_jobs(scratch, about_7, &jobs, &problem), "cannot be true");
    }
}

TEST(a_slurm_share_is_checked)
{
    struct slurm_share got;

    expect_error(answer_slurm_share(scratch, about_7, &got, &problem), "cannot be true");
    share.gres = "";
    expect_ok(answer_slurm_share(scratch, about_7, &got, &problem));
    share.memory = -1;
    expect_error(answer_slurm_share(scratch, about_7, &got, &problem), "cannot be true");
}

TEST(a_pbs_job_is_checked)
{
    struct pbs_job got;

    expect_error(answer_pbs_job(scratch, about_7, &got, &problem), "cannot be true");
    pbs.state = "";
    expect_error(answer_pbs_job(scratch, about_7, &got, &problem), "cannot be true");
    pbs.state = "R";
    expect_ok(answer_pbs_job(scratch, about_7, &got, &problem));
}

TEST(a_torque_job_is_checked)
{
    struct torque_job got;

    torque.id = "7";
    expect_error(answer_torque_job(scratch, about_7, &got, &problem), "cannot be true");
    torque.state = "R";
    expect_ok(answer_torque_job(scratch, about_7, &got, &problem));
    torque.id = "8";
    expect_error(answer_torque_job(scratch, about_7, &got, &problem), "cannot be true");
}
