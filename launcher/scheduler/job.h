/* A job as any scheduler describes it. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/common.h"

enum job_state {
    JOB_RUNS_HERE, /* it holds resources on this node */
    JOB_PENDING,
    JOB_OVER,      /* as far as this node goes */
    JOB_FORGOTTEN, /* the scheduler says that it has no such job */
};

/* Reasons for the end of a job's grant. */
#define JOB_IS_OVER "the job is over"
#define JOB_CANCELLED "the job was cancelled"
#define JOB_PREEMPTED "the job was preempted"
#define JOB_TIMED_OUT "the job reached its time limit"
#define JOB_OUT_OF_MEMORY "the job ran out of memory"
#define JOB_NODE_FAILED "a node of the job failed"
#define JOB_REQUEUED "the job was requeued"

struct job {
    const char *id;
    const char *name; /* as people see it: 6_2 for a task of an array; NULL if that is its id */
    uid_t uid;
    enum job_state state;
    int run;        /* 1 for its first start */
    int components; /* of the heterogeneous job that it is a part of, or 0 */
    int64_t start, end;
    const char *hosts;
    bool preempted;    /* it runs on for a grace, until `end` */
    const char *cause; /* of one that is over: why, as a grant's reason; NULL if that is not told */
    /* From describe_job() alone */
    const char *request; /* its GRES list for this node; NULL if that does not tell enough */
    bool exclusive;
};

struct jobs {
    struct job *at;
    size_t n;
};

/* When a walltime of the PBS family runs out; 0 without a start or a limit. */
int64_t walltime_end(int64_t start, const char *walltime);

/* The job with this id, or NULL. */
const struct job *jobs_find(const struct jobs *jobs, const char *id);
