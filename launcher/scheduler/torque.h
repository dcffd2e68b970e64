/* Torque and Maui: what a job asked for, from `qstat -x`. */
#pragma once

#include "launcher/allocate/allocate.h"
#include "launcher/scheduler/scheduler.h"
#include "launcher/scheduler/torque_xml.h"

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
