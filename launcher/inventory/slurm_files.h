/* Finds Slurm's files and this node in them, as slurmd does. */
#pragma once

#include "launcher/inventory/inventory.h"

/* The slurm.conf that the node's slurmd reads, or NULL if there is none. */
const char *slurm_files_find(struct pool *pool, const struct inventory_query *query);

/* Reads slurm.conf, cgroup.conf and gres.conf into the inventory, and names its node. */
int slurm_files_read(struct pool *pool, const struct inventory_query *query, const char *path,
                     struct inventory *inventory, struct error *error);

/* Reads a gres.conf for the inventory's node, with or without Slurm. */
int gres_conf_read(struct pool *pool, const char *path, struct inventory *inventory,
                   struct error *error);
