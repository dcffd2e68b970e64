/* What Slurm's clients print. Pure. */
#pragma once

#include "launcher/scheduler/scheduler.h"

/* None of these columns holds text that a user chooses. */
#define SQUEUE_COLUMNS \
    "JobID:|,JobArrayID:|,UserID:|,State:|,RestartCnt:|,StartTime:|,EndTime:|,NodeList:|," \
    "HetJobIdSet:|"

/* What a job holds on one node. */
struct slurm_share {
    const char *gres;
    struct idset cpu_ids; /* Slurm's own numbers, from text */
    struct idset cores;   /* or its cores, from JSON */
    int64_t memory;       /* bytes; 0 for no limit */
};

int squeue_parse(struct pool *pool, const char *output, const char *node, struct jobs *ret,
                 struct error *error);

/* `scontrol -d show job`. Fails if it is cut off, or if a user's text could be the answer. */
int scontrol_parse_text(struct pool *pool, const char *output, const char *node,
                        struct slurm_share *ret, struct error *error);

/* `scontrol --json show job`, in the schema of Slurm 24.05 and later. */
int scontrol_parse_json(struct pool *pool, const char *output, const char *id, const char *node,
                        struct slurm_share *ret, struct error *error);

/* Adds to the grant the GRES of a list such as gpu:a100:2(IDX:0,2),shard:2(0/4,2/4),fast(CNT:1). */
int slurm_take_gres(struct pool *pool, const struct inventory *inventory, const char *list,
                    struct grant *grant, struct error *error);

/* The kernel's numbers for the share's CPUs. */
struct idset slurm_share_cpus(const struct inventory *inventory, const struct slurm_share *share);
