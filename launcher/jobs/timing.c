#include "launcher/jobs/timing.h"

#define LONGEST_WARNING 300
#define FIRST_RETRY 30 /* seconds */
#define MOST_DOUBLINGS 7

int64_t grant_warning_time(const struct grant *grant)
{
    return grant->end - min_of((grant->end - grant->start) / 2, LONGEST_WARNING);
}

/* Just before the warning, at the limit, and then ever more rarely while the job outlasts it. */
int64_t job_limit_check_time(const struct grant *grant)
{
    if (!grant->end)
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

bool job_needs_question(const struct grant *grant, struct local_view view)
{
    int64_t check = job_limit_check_time(grant);

    if (!view.runs_here && (!view.activity || view.activity != grant->activity))
        return true;
    if (check && view.now >= check)
        return true;
    if (!job_is_incomplete(grant))
        return false;
    if (!grant->failures) /* nobody has needed it so far */
        return view.logged_in;
    return view.now >=
           grant->asked + (FIRST_RETRY << min_of(max_of(grant->failures - 1, 0), MOST_DOUBLINGS));
}

const char *job_proven_over(const struct grant *grant, const struct job *answer, int64_t asked,
                            bool runs_here)
{
    /* A controller that has lost its state has slurmd end the job, and its epilog tells us. */
    if (grant->recorded >= asked || (answer->state == JOB_FORGOTTEN && runs_here))
        return NULL;
    if (answer->state != JOB_RUNS_HERE)
        return "the job is over";
    return answer->run && grant->run && answer->run != grant->run ? "the job was requeued" : NULL;
}
