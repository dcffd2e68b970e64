/* When the scheduler has to be asked about a job, and what its answer proves. Pure. */
#pragma once

#include "launcher/scheduler/scheduler.h"

/* How long after its prolog a job's cgroup is looked for. */
#define JOB_SETTLING_SECONDS 20

/* What the node knows without asking. */
struct local_view {
    int64_t now;
    bool runs_here;    /* the scheduler's daemons are running a part of the job */
    uint32_t activity; /* the scheduler's activity_stamp() */
    bool logged_in;    /* its user has processes in the fence */
};

/*
 * When the owner is warned of the end: five minutes ahead, or half way through a shorter grant; for
 * a job that is preempted, at once.
 */
int64_t grant_warning_time(const struct grant *grant);

/* When to ask what a job holds, or whether its time limit has moved; 0 for never. */
int64_t job_question_time(const struct grant *grant, bool logged_in);

/* Whether the scheduler has yet to tell what the job holds. */
bool job_is_incomplete(const struct grant *grant);

/* Whether that time has come, or the job may have ended without an epilog. */
bool job_needs_question(const struct grant *grant, struct local_view view);

/* Why the answer, asked for at a monotonic time, proves the grant to be over; or NULL. */
const char *job_proven_over(const struct grant *grant, const struct job *answer, int64_t asked,
                            bool runs_here);
