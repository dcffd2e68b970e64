/* What Slurm's clients print. Pure. */
#pragma once

#include "launcher/scheduler/scheduler.h"

/* No user chooses the text of a column. The reason is last, as an admin's can hold a bar. */
#define SQUEUE_COLUMNS \
    "JobID:|,JobArrayID:|,UserID:|,State:|,RestartCnt:|,StartTime:|,EndTime:|,NodeList:|," \
    "HetJobIdSet:|,PreemptTime:|,Reason:|"

/* What a job holds on one node. */
struct slurm_share {
    const char *gres;
    struct idset cpu_ids; /* Slurm's own numbers, from text */
    struct idset cores;   /* or its cores, from JSON */
    int64_t memory;       /* bytes; 0 for no limit */
};

/* All that squeue_parse() gives as a job's cause, ending with NULL. */
extern const char *const slurm_end_causes[];

int squeue_parse(struct pool *pool, const char *output, const char *node, struct jobs *ret,
                 struct error *error);

/* The reason of a device's drain in the DrainedTRES= of `scontrol show node`, or NULL. */
const char *scontrol_parse_drain(struct pool *pool, const char *list, const struct gres *gres);

/* `scontrol -d show job`. Fails if it is cut off, or if a user's text could be the answer. */
int scontrol_parse_text(struct pool *pool, const char *output, const char *node,
                        struct slurm_share *ret, struct error *error);

/* `scontrol --json show job`, in the schema of Slurm 24.05 and later. */
int scontrol_parse_json(struct pool *pool, const char *output, const char *id, const char *node,
                        struct slurm_share *ret, struct error *error);

/* Negative if the JSON has no list of states, as before Slurm 23.11. */
int scontrol_json_is_cancelled(struct pool *pool, const char *output, const char *id);

/* What the text lets one conclude, which is nothing for a job without a batch script. */
bool scontrol_text_is_cancelled(struct pool *pool, const char *output, const char *id,
                                bool script_runs);

/* Adds to the grant the GRES of a list such as gpu:a100:2(IDX:0,2),shard:2(0/4,2/4),fast(CNT:1). */
int slurm_take_gres(struct pool *pool, const struct inventory *inventory, const char *list,
                    struct grant *grant, struct error *error);

/* The kernel's numbers for the share's CPUs. */
struct idset slurm_share_cpus(const struct inventory *inventory, const struct slurm_share *share);
