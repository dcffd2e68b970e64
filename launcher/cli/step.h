/* `gres run` inside a scheduler's job. */
#pragma once

#include "launcher/cli/cli.h"

/*
 * If this process is in a job, fills in the call for that job, and for the step's part of it.
 * What is taken from the environment can only pick among the caller's own grants.
 */
bool step_describe(struct pool *pool, const struct node *node, struct call *call);

/* Whether Slurm's own device filter holds this process. */
bool step_is_confined(struct pool *pool, const struct node *node);

/*
 * Forks, and returns in the child. The parent stays in the job, where the scheduler can signal
 * it, passes signals on, and exits as the child does.
 */
int step_leave_parent(struct error *error);
