#include "launcher/scheduler/job.h"

#include "pam_gres/base/quantity.h"

int64_t walltime_end(int64_t start, const char *walltime)
{
    struct error ignored;
    int64_t seconds = 0;

    /* A bare number is seconds here, and minutes in Slurm. */
    if (walltime && !parse_number(walltime, INT32_MAX, &seconds))
        (void)parse_duration(walltime, &seconds, &ignored);
    return start && seconds ? start + seconds : 0;
}

const struct job *jobs_find(const struct jobs *jobs, const char *id)
{
    EACH (job, jobs->at, jobs->n)
        if (streq(job->id, id))
            return job;
    return NULL;
}
