/* The node's GRES and cores: from Slurm's files, from /etc/gres/gres.conf, or discovered. */
#pragma once

#include "launcher/common/grants.h"
#include "launcher/common/rows.h"
#include "launcher/common/sets.h"
#include "launcher/inventory/drivers.h"
#include "launcher/inventory/merge.h"
#include "launcher/inventory/slurmd_process.h"
#include "launcher/inventory/topology.h"
#include "pam_gres/grant/want.h"

#define LOCAL_GRES_CONF "/etc/gres/gres.conf"

/* A GPU whose memory is a NUMA node. */
struct gpu_memory {
    const char *file;
    int node;
};

struct inventory {
    const char *node;
    struct gres_list gres;
    struct topology topology;
    struct strv unowned; /* device files that are closed to all, though no GRES has them */
    struct strv inputs;  /* the files that it was made from */
    unsigned stamp;      /* of those and of the hardware */
    unsigned identity;   /* drivers_identity() of what the drivers had told */
    /* Why a driver cannot tell of the GPUs. The GRES are then the last that were known, or none. */
    const char *awaits;
    int64_t expires; /* monotonic: when to build it again though nothing has changed; or 0 */
    struct gpu_memory *gpu_memory;
    size_t n_gpu_memory;

    /* Under Slurm */
    const char *slurm_conf_path;
    int slurm_threads, slurm_cores; /* as slurm.conf counts them */
    struct idset reserved_cores;    /* CoreSpecCount= or CpuSpecList= */
    bool slurm_confines, slurm_limits_memory;
    bool slurm_announces;    /* a prolog runs for each job as soon as it has the node */
    const char *slurm_spool; /* SlurmdSpoolDir= */
    unsigned origin;         /* inventory_origin() of its query */

    /* What `gres check` needs of the files. Only what inventory.c lists of `slurm` is stored. */
    bool is_this_host;
    bool undetected; /* all was read, but slurmd or the drivers cannot be asked from here */
    struct slurm_conf slurm;
    struct gres_conf gres_conf;
};

struct inventory_query {
    bool slurm;
    struct toolbox tools;
    struct slurmd slurmd;
    const char *own_node; /* NodeName= of the policy, or NULL */
    struct drivers drivers;
    struct inventory last; /* the one on record, for the cores and GPUs that are away just now */
    bool accepts_loss;     /* root says that those GPUs are gone for good */
    /* For working offline. With a directory, this machine's devices are not looked at. */
    const char *directory, *node, *topology;
    const char *root;    /* where /etc, /proc, /run and /sys are; NULL for this machine's */
    bool without_slurmd; /* leave AutoDetect= undetected: slurmd -G may call the controller */
};

/*
 * Returns -ENOENT if Slurm's configuration is missing, and -ENXIO if this is no Slurm node.
 * On failure `ret->inputs` still has the files that were read.
 */
int inventory_build(struct pool *pool, const struct inventory_query *query, struct inventory *ret,
                    struct error *error);

/* Whether it has no GRES only because a driver has yet to tell of them. */
static inline bool inventory_is_blank(const struct inventory *inventory)
{
    return inventory->awaits && !inventory->gres.n;
}

/* Whether it has not expired, and neither its files, the hardware nor the drivers' word is new. */
bool inventory_is_unchanged(struct pool *pool, const struct inventory *inventory,
                            const struct drivers *drivers);

/* Equal to the inventory's own stamp for as long as nothing that it was made from has changed. */
uint32_t inventory_stamp(struct pool *pool, const struct strv *inputs);

/* The same for what the query itself says: the host's name, the policy and the slurmd. */
uint32_t inventory_origin(struct pool *pool, const struct inventory_query *query);

int inventory_save(struct pool *pool, const char *state, const struct inventory *inventory,
                   struct error *error);
int inventory_load(struct pool *pool, const char *state, struct inventory *ret,
                   struct error *error);

/* The position of the entry that a grant's GRES came from, or -1. */
int inventory_position(const struct inventory *inventory, const struct gres *held);

/* Whether a process that has these files open is using the GRES. */
bool gres_is_used_through(const struct gres *gres, const struct strv *open);

/* Whether whoever may use one could use the other's device. */
bool gres_overlap(const struct gres *a, const struct gres *b);

/* Whether `entry` reaches the device of a held GRES only because the inventory has changed. */
bool inventory_entry_collides(const struct inventory *inventory, const struct gres *entry,
                              const struct gres *held);

/* Slurm's summary: gpu:a100:4(S:0-1),license:2. Without `sockets`, a value for Gres=. */
const char *inventory_summary(struct pool *pool, const struct inventory *inventory, bool sockets);

/* Each name once, with the count of all its types. */
struct wants inventory_totals(struct pool *pool, const struct inventory *inventory);
struct want *totals_find(const struct wants *totals, const char *name);
