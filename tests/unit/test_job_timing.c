/* When the scheduler is asked about a job, and what its answer proves. */
#include "tests/unit/support.h"

#include "launcher/jobs/timing.h"

#define START 1000000
#define END (START + 7200)

static const struct grant described = {
    .id = "7", .state = GRANT_ACTIVE, .start = START, .end = END, .asked = START, .activity = 5};

/* The seconds after its start at which a job that is seen to run is asked about. */
static const char *questions(struct grant grant, int64_t until, bool answered)
{
    struct strv times = {0};

    for (int64_t now = START; now < START + until; now += 30) {
        if (!job_needs_question(&grant, (struct local_view){.now = now, .runs_here = true}))
            continue;
        strv_add(scratch, &times, format("%lld", (long long)(now - START)));
        grant.asked = now;
        grant.failures += !answered;
    }
    return joined(times);
}

TEST(a_running_job_is_asked_about_only_near_its_end)
{
    struct grant endless = described;

    expect(questions(described, 8000, true), "6900 7200 7260 7320 7440 7680");
    endless.end = 0;
    expect(questions(endless, 100000, true), "");
}

TEST(a_reported_job_is_asked_about_once_until_a_login_needs_its_cpus)
{
    struct grant reported = {.id = "7", .partial = true, .start = START};
    struct local_view later = {.now = START + 60, .runs_here = true};

    expect(questions(reported, 100000, true), "0");
    reported.asked = START;
    assert_false(job_needs_question(&reported, later));
    later.logged_in = true;
    assert_true(job_needs_question(&reported, later));
}

TEST(a_suspended_job_is_not_asked_about_its_limit)
{
    struct grant suspended = described;

    suspended.suspended = true;
    expect(questions(suspended, 8000, true), "");
}

TEST(a_limit_is_fresh_for_a_while_after_a_question)
{
    assert_false(job_limit_is_stale(&described, START + 29));
    assert_true(job_limit_is_stale(&described, START + 30));
    assert_true(job_limit_is_stale(&described, START - 3600));
}

TEST(a_job_that_stays_incomplete_is_asked_about_ever_more_rarely)
{
    struct grant partial = {
        .id = "7", .state = GRANT_ACTIVE, .partial = true, .asked = START, .failures = 1};

    expect(questions(partial, 12000, false), "30 90 210 450 930 1890 3810 7650 11490");
}

TEST(a_job_with_no_process_here_is_in_doubt_once_the_daemon_has_acted)
{
    assert_false(job_needs_question(&described, (struct local_view){.now = START, .activity = 5}));
    assert_true(job_needs_question(&described, (struct local_view){.now = START, .activity = 6}));
    assert_true(job_needs_question(&described, (struct local_view){.now = START, .activity = 0}));
}

TEST(only_a_newer_answer_proves_a_job_over)
{
    struct grant grant = {.id = "7", .recorded = 100, .run = 1};
    struct job job = {.id = "7", .run = 1}, over = {.state = JOB_OVER},
               forgotten = {.state = JOB_FORGOTTEN};

    assert_null(job_proven_over(&grant, &job, 200, false));
    assert_null(job_proven_over(&grant, &over, 50, false));
    expect(job_proven_over(&grant, &over, 200, true), "the job is over");
    expect(job_proven_over(&grant, &forgotten, 200, false), "the job is over");
    assert_null(job_proven_over(&grant, &forgotten, 200, true));

    over.cause = JOB_CANCELLED;
    expect(job_proven_over(&grant, &over, 200, true), "the job was cancelled");

    job.run = 2;
    grant.preempted = true;
    expect(job_proven_over(&grant, &job, 200, true), "the job was preempted and requeued");
    grant.preempted = false;
    expect(job_proven_over(&grant, &job, 200, true), "the job was requeued");
    grant.run = 0; /* only its prolog has spoken, and that may have been for this run */
    assert_null(job_proven_over(&grant, &job, 200, true));
    job.state = JOB_PENDING;
    assert_non_null(job_proven_over(&grant, &job, 200, true));
}
