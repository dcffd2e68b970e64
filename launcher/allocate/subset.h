/* A part of a grant, for a command that asks for less than the whole. Pure. */
#pragma once

#include "launcher/allocate/allocate.h"
#include "pam_gres/grant/store.h"

/* Keeps the GPUs with these indexes, and of the CPUs those in `cpus` if there are any. */
void grant_subset_for_step(struct pool *pool, struct grant *grant, const struct idset *gpus,
                           const struct idset *cpus);

/* Picks the request from within the grant. Fails, saying what the grant has, if it is not there. */
int grant_subset(struct pool *pool, const struct inventory *inventory, struct grant *grant,
                 const struct request *request, struct error *error);

/*
 * The same for a sum of the user's grants. It leaves out those that the request can do without,
 * as the end of any grant in the sum stops the command.
 */
int grant_subset_of_sum(struct pool *pool, const struct inventory *inventory,
                        const struct holdings *holdings, struct grant *sum,
                        const struct request *request, struct error *error);
