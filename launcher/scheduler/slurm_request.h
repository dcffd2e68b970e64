/*
 * A starting job's request, from `scontrol show job`. That is one call to the controller, where
 * squeue makes two and `scontrol -d` fetches every node. With the prolog's GPUs it tells what most
 * jobs have. Pure.
 */
#pragma once

#include "launcher/scheduler/scheduler.h"

/* False if the text does not describe the job, or if its user could have written the answer. */
bool scontrol_parse_request(struct pool *pool, const char *output, const char *id, struct job *ret);

/* Replaces the GPUs that the prolog named with all that the job has. False if that is not sure. */
bool slurm_take_request(struct pool *pool, const struct inventory *inventory, const struct job *job,
                        struct grant *grant);

/* Whether a job's GRES are sure to be the GPUs that its prolog names. */
bool slurm_prolog_tells_all(const struct inventory *inventory);
