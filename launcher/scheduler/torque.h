/* Torque and Maui: what a job asked for, from `qstat -x`. */
#pragma once

#include "launcher/allocate/allocate.h"
#include "launcher/scheduler/scheduler.h"

/* Attributes as qstat gives them; NULL where the job has none. */
struct torque_job {
    const char *id, *state, *user;
    const char *exec_host, *exec_gpus;
    const char *extensions; /* -W x= */
    const char *gres;       /* -l gres= */
    const char *memory, *walltime, *start_time, *start_count;
};

/* Only XML is read: in `qstat -f`, a newline in a qsub argument forges a line. */
int torque_parse(struct pool *pool, const char *xml, const char *id, struct torque_job *ret,
                 struct error *error);

/*
 * What the job needs on this node. Names that the node lacks go to `skipped`.
 * Returns -ENODEV for a request that can never be met.
 */
int torque_demand(struct pool *pool, const struct inventory *inventory,
                  const struct torque_job *job, struct demand *ret, struct strv *skipped,
                  struct error *error);

/* Sets the grant's times, memory and run from the job. */
void torque_describe(const struct torque_job *job, struct grant *grant);

/* The job's hosts as a comma list. */
const char *torque_hosts(struct pool *pool, const struct torque_job *job);
