/* The jobs that Slurm runs on this node, as its cgroups show them. Nothing here asks a daemon. */
#pragma once

#include "pam_gres/base/text.h"

struct slurm_cgroup {
    const char *job; /* its id */
    const char *path;
};

struct slurm_cgroups {
    struct slurm_cgroup *at;
    size_t n;
};

/* Those that have a process. `root` is where /proc and /sys are, or "" for this machine's. */
struct slurm_cgroups slurm_cgroups_list(struct pool *pool, const char *root, const char *node);

/* The job's cgroup that a cgroup is or lies in, or NULL. Pure. */
const char *slurm_cgroup_above(struct pool *pool, const char *cgroup);

/* The id of that job, or NULL. */
const char *slurm_job_of_cgroup(struct pool *pool, const char *root, const char *cgroup);

/*
 * The directory that holds the user's processes of one of the job's steps. NULL until a step has a
 * task, before which the job's own limits may not all be set.
 */
const char *slurm_step_with_task(struct pool *pool, const char *root, const char *job);

/* That directory of the step that lasts longest, or NULL. */
const char *slurm_freezer(struct pool *pool, const char *root, const char *job);
