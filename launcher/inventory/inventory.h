/* The node's GRES and cores: from Slurm's files, from /etc/gres/gres.conf, or discovered. */
#pragma once

#include "launcher/inventory/merge.h"
#include "launcher/inventory/topology.h"
#include "launcher/util/program.h"

#define LOCAL_GRES_CONF "/etc/gres/gres.conf"

struct inventory {
    const char *node;
    struct gres_list gres;
    struct topology topology;
    struct strv unowned; /* device files that are closed to all, though no GRES has them */
    struct strv inputs;  /* the files that it was made from */
    unsigned stamp;      /* of those and of the hardware */

    /* Under Slurm */
    const char *slurm_conf_path;
    int slurm_threads, slurm_cores; /* as slurm.conf counts them */
    struct idset reserved_cores;    /* CoreSpecCount= or CpuSpecList= */
    bool slurm_confines;

    /* Not stored: what `gres check` needs of the files. */
    struct slurm_conf slurm;
    struct gres_conf gres_conf;
};

struct inventory_query {
    bool slurm;
    struct toolbox tools;
    /* For working offline. With a directory, this machine's devices are not looked at. */
    const char *directory, *node, *topology;
    const char *root; /* where /etc, /proc, /run and /sys are; NULL for this machine's */
};

/*
 * Returns -ENOENT if Slurm's configuration is missing, and -ENXIO if this is no Slurm node.
 * On failure `ret->inputs` still has the files that were read.
 */
int inventory_build(struct pool *pool, const struct inventory_query *query, struct inventory *ret,
                    struct error *error);

/* Equal to the inventory's own stamp for as long as nothing that it was made from has changed. */
uint32_t inventory_stamp(struct pool *pool, const struct strv *inputs);

int inventory_save(struct pool *pool, const char *state, const struct inventory *inventory,
                   struct error *error);
int inventory_load(struct pool *pool, const char *state, struct inventory *ret,
                   struct error *error);

/* The position of the entry that a grant's GRES came from, or -1. */
int inventory_position(const struct inventory *inventory, const struct gres *held);

/* Whether a process that has these files open is using the GRES. */
bool gres_is_used_through(const struct gres *gres, const struct strv *open);

/* Slurm's summary: gpu:a100:4(S:0-1),license:2. Without `sockets`, a value for Gres=. */
const char *inventory_summary(struct pool *pool, const struct inventory *inventory, bool sockets);

/* This host's name up to its first dot. */
const char *short_hostname(struct pool *pool);
