/* The job grants against a scheduler's answers. */
#include "launcher/allocate/allocate.h"
#include "launcher/fence/fence.h"
#include "launcher/jobs/end.h"
#include "launcher/jobs/start.h"
#include "launcher/jobs/sync.h"
#include "tests/unit/fake/node.h"

static struct job answer; /* about any job; without an id, the scheduler is down */
static const char *running;
static int questions;
static void (*during_question)(void);

static int ask_job(const struct scheduler_context *context, const char *id, struct job *ret,
                   struct error *error)
{
    (void)context;
    questions++;
    if (during_question)
        during_question();
    *ret = answer;
    ret->id = id;
    return answer.id ? 0 : fail(error, ETIMEDOUT, "no answer");
}

static struct strv local_jobs(const struct scheduler_context *context)
{
    return split(context->pool, running, ",");
}

static int complete(const struct scheduler_context *context, const struct job *job,
                    struct grant *grant, struct error *error)
{
    if (!job)
        return fail(error, EIO, "no answer");
    grant->gres = NULL;
    grant->n_gres = 0;
    grant_take(context->pool, grant, &context->inventory->gres.at[2], 1);
    grant->cpus = ids("4-5");
    grant->partial = false;
    return 0;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(scheduler_of) __wrap_scheduler_of;
const struct scheduler *__wrap_scheduler_of(enum source source)
{
    static const struct scheduler scheduler = {
        .ask_job = ask_job, .local_jobs = local_jobs, .complete = complete};

    (void)source;
    return &scheduler;
}

static void boot(const char *local)
{
    fake_boot(THREE_GPUS, "");
    view->node.source = SOURCE_SLURM;
    answer = (struct job){.id = "", .uid = ANA, .run = 1};
    running = local;
    questions = 0;
    during_question = NULL;
}

static const char *synced(enum job_selection selection)
{
    fake_wait(1);
    int r = jobs_sync(view, selection, EVERY_USER, UPKEEP_PATIENCE);

    problem = view->error;
    return r < 0 ? NULL : all_grants();
}

TEST(a_job_that_runs_here_costs_no_question)
{
    boot("7");
    fake_grant(ANA, "7", "2", "4-5");
    expect(synced(JOBS_IN_DOUBT), "7:active");
    assert_int_equal(questions, 0);
}

TEST(a_missed_epilog_is_made_up_for_only_on_an_answer)
{
    boot(NULL);
    fake_grant(ANA, "7", "2", "4-5");
    fake_grant(BEN, "8", "0", "0-1");
    answer.id = NULL;
    expect(synced(JOBS_IN_DOUBT), FAILS "could not ask Slurm about job 7: no answer");
    expect(all_grants(), "7:active 8:active");
    assert_int_equal(questions, 1);

    running = "8";
    answer = (struct job){.id = "", .state = JOB_OVER};
    expect(synced(JOBS_IN_DOUBT), "7:ending 8:active");
}

TEST(a_reported_job_is_completed_and_a_requeued_one_ended)
{
    boot("7");
    expect_ok(job_start_reported_plainly(
        view, &(struct job_event){.id = "7", .user = "ana", .uid = ANA}));
    expect(all_grants(), "7:reported");
    expect(synced(JOBS_DUE), "7:booked");
    expect_ok(fence_sync(view, ANA, FENCE_NEEDED));
    expect(fence_of(ANA), "/dev/nvidia2 @4-5");

    answer.run = 2;
    expect(synced(JOBS_ALL), "7:ending");
}

static void run_the_epilog(void)
{
    expect_ok(job_ends(view, &(struct job_event){.id = "7", .uid = ANA}, "the job is over"));
}

TEST(an_answer_from_before_the_epilog_brings_no_job_back)
{
    boot("7");
    during_question = run_the_epilog;
    expect(synced(JOBS_ALL), "");

    during_question = NULL;
    fake_wait(5);
    expect(synced(JOBS_ALL), "7:booked");
}

TEST(a_prolog_takes_the_gpu_back_from_a_job_that_is_over)
{
    struct job_event event = {.id = "8", .user = "ben", .uid = BEN, .gpus = ids("2")};

    boot("8");
    fake_grant(ANA, "7", "2", "4-5");
    struct fake_process *holder = fake_start(ANA, "session-1.scope", "/dev/nvidia2");
    fake_wait(1);
    answer.state = JOB_OVER;
    fake.name_service_hangs = true;
    assert_int_equal(job_start_reported_plainly(view, &event), -EAGAIN);
    expect_ok(job_start_reported(view, &event));
    expect(all_grants(), "8:reported");
    assert_false(holder->alive);
}
