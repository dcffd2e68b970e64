/* What tells the schedulers apart, as far as it is data. launcher/scheduler/ has what they do. */
#pragma once

#include "pam_gres/base/common.h"
#include "pam_gres/base/pool.h"

/* Where a grant comes from. Records have the names, so the numbers are free to change. */
enum source { SOURCE_LOCAL, SOURCE_SLURM, SOURCE_PBS, SOURCE_TORQUE, N_SOURCES };

enum job_variable {
    JOB_ID_VARIABLE,
    JOB_GPUS_VARIABLE,       /* their node-wide indexes */
    JOB_GPU_COUNT_VARIABLE,  /* their number */
    JOB_COMPONENTS_VARIABLE, /* how many a heterogeneous job has */
    N_JOB_VARIABLES
};

struct scheduler_info {
    const char *title;
    bool has_leases;        /* there is no scheduler, and gresd hands out the GRES */
    bool picks_gres;        /* it chooses each job's devices and cores itself */
    bool has_own_inventory; /* its files and its daemon describe the node */
    const char *to_reserve; /* its commands that start a job */
    const char *variables[N_JOB_VARIABLES]; /* NULL where it has none */
};

/* By enum source: the words of the records and of JSON, and those of Scheduler=. */
extern const char *const source_names[], *const scheduler_words[];

const struct scheduler_info *scheduler_info(enum source source);
bool has_leases(enum source source);

/* For messages: "slurm, pbs, torque". */
const char *scheduler_list(struct pool *pool);
