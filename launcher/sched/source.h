/* Where grants come from: Slurm, Torque or local leases, behind one interface. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "pam_gres/grant/grant.h"

struct source_context {
    struct pool *pool;
    struct toolbox tools;
    const struct inventory *inventory;
};

/* A job as its scheduler lists it. */
struct job {
    const char *id;
    const char *handle; /* how to ask for this job alone, where the id would give several */
    uid_t uid;
    bool pending; /* otherwise it holds resources on this node */
    int run;      /* 1 for its first start */
    int64_t start, end;
    const char *hosts;
};

struct jobs {
    struct job *at;
    size_t n;
};

struct source_ops {
    const char *name;
    /* The scheduler's own commands, to name where a lease command is refused. */
    const char *to_reserve, *to_extend, *to_release;

    /*
     * Asks for the jobs of one user, or of all if `uid` is NULL. Success is proof: a job of
     * `known` that is not in the answer is over. NULL for leases, which only gresd ends.
     */
    int (*list)(const struct source_context *context, const uid_t *uid, const struct strv *known,
                struct jobs *ret, struct error *error);

    /*
     * Fills in a grant's GRES, CPUs and memory. `job` is NULL if the scheduler could not be
     * asked. NULL where grants are complete from the start.
     */
    int (*complete)(const struct source_context *context, const struct job *job,
                    struct grant *grant, struct error *error);

    /* The cgroup of the job's own processes, or NULL if it has none now. It asks nobody. */
    const char *(*job_cgroup)(const struct source_context *context, const char *id);
};

extern const struct source_ops slurm_source, torque_source;

const struct source_ops *source_ops(enum source source);

/* Scheduler=, with auto settled by what is installed. */
enum source source_choose(struct pool *pool, const struct toolbox *tools, int64_t scheduler);

/* By whole labels: node1 is node1.example.org, and is not node10. */
bool is_same_host(const char *a, const char *b);

/* The names and addresses of the other hosts in a job's host list. */
struct strv source_peers(const struct source_context *context, const char *hosts);
