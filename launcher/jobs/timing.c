#include "launcher/jobs/timing.h"

#define LONGEST_WARNING 300
#define FIRST_RETRY 30 /* seconds */
#define MOST_DOUBLINGS 7

int64_t grant_warning_time(const struct grant *grant)
{
    if (grant->preempted)
        return grant->start;
    return grant->end - min_of((grant->end - grant->start) / 2, LONGEST_WARNING);
}

/* Just before the warning, at the limit, and then ever more rarely while the job outlasts it. */
static int64_t limit_check_time(const struct grant *grant)
{
    if (!grant->end || grant->suspended)
        return 0;
    if (grant->asked < grant_warning_time(grant))
        return grant_warning_time(grant);
    if (grant->asked < grant->end)
        return grant->end;
    return grant->asked + max_of(grant->asked - grant->end, 60);
}

bool job_is_incomplete(const struct grant *grant)
{
    return grant->partial || grant->state == GRANT_REPORTED;
}

static int64_t completion_time(const struct grant *grant, bool logged_in)
{
    if (!job_is_incomplete(grant))
        return 0;
    if (!grant->asked)
        return 1;
    if (!grant->failures) /* its cgroup has not come, and only a fence needs its CPUs */
        return logged_in ? grant->asked + JOB_SETTLING_SECONDS : 0;
    return grant->asked + (FIRST_RETRY << min_of(max_of(grant->failures - 1, 0), MOST_DOUBLINGS));
}

int64_t job_question_time(const struct grant *grant, bool logged_in)
{
    return lower_limit(limit_check_time(grant), completion_time(grant, logged_in));
}

bool job_needs_question(const struct grant *grant, struct local_view view)
{
    int64_t due = job_question_time(grant, view.logged_in);

    return (due && view.now >= due) ||
           (!view.runs_here && (!view.activity || view.activity != grant->activity));
}

const char *job_proven_over(const struct grant *grant, const struct job *answer, int64_t asked,
                            bool runs_here)
{
    /* A controller that has lost its state has slurmd end the job, and its epilog tells us. */
    if (grant->recorded >= asked || (answer->state == JOB_FORGOTTEN && runs_here))
        return NULL;
    bool runs_again = answer->run && grant->run && answer->run != grant->run;

    if (answer->state == JOB_RUNS_HERE && !runs_again)
        return NULL;
    if (runs_again || answer->state == JOB_PENDING)
        return grant->preempted || streq(answer->cause, JOB_PREEMPTED)
                   ? "the job was preempted and requeued"
                   : JOB_REQUEUED;
    return or_else(answer->cause, JOB_IS_OVER);
}
