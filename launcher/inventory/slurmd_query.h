/* What only Slurm's own programs can tell about the node, asked so that no daemon notices. */
#pragma once

#include "launcher/inventory/merge.h"
#include "launcher/inventory/slurmd_process.h"

/* As 2411 for 24.11, or 0 if slurmd does not say. */
int slurmd_ask_release(struct pool *pool, const struct toolbox *tools);

/* For slurmd -F: sets slurmd->name to the one that the controller has given this host. */
int slurmd_ask_future_name(struct pool *pool, const struct toolbox *tools, struct slurmd *slurmd,
                           struct error *error);

/* Runs slurmd -G on tools->slurm_conf. `inputs` are the files that the configuration includes. */
int slurmd_ask_gres(struct pool *pool, const struct toolbox *tools, const struct slurm_conf *slurm,
                    const struct strv *inputs, struct gres_list *ret, struct error *error);
