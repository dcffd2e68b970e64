/* What each scheduler does in its own way. A scheduler is one of these tables and its files. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/inventory/inventory.h"
#include "launcher/scheduler/job.h"
#include "launcher/util/findings.h"
#include "pam_gres/grant/grant.h"
#include "pam_gres/grant/scheduler_info.h"

struct scheduler_context {
    struct pool *pool;
    struct toolbox tools;
    const struct inventory *inventory;
    const struct slurmd *slurmd;
    const char *state;  /* the directory of the records */
    bool without_peers; /* the name service may hang, and must not hold up a job's end */
};

enum hook_phase {
    HOOK_NONE,
    HOOK_START,
    HOOK_JOIN, /* one more process is to run in the job, and gets its variables */
    HOOK_END,
    HOOK_READY, /* no job's: may the node, which has had to refuse one, take jobs again? */
};

/* What a scheduler tells its hook. */
struct job_event {
    enum hook_phase phase;
    const char *id, *name, *user;
    uid_t uid;           /* UNKNOWN_UID at an end, if only the name service could tell */
    struct idset gpus;   /* if the scheduler picks them */
    int64_t end;         /* its time limit, if the scheduler tells */
    pid_t process;       /* if we confine the job: what becomes it; 0 if nothing does here */
    const void *details; /* for the scheduler's own demand() */
};

#define UNKNOWN_UID ((uid_t)-1)

/* A member may be NULL where its comment says so. Leases have only `setup_advice`. */
struct scheduler {
    /* Whether Scheduler=auto should choose it. */
    bool (*is_installed)(struct pool *pool, const struct toolbox *tools);
    const char *setup_advice; /* what gres setup prints last */
    /* Its own commands, to name where one of ours is refused. */
    const char *to_extend, *to_release, *to_submit;

    /* Asks about one job; an answer that does not say is a failure. */
    int (*ask_job)(const struct scheduler_context *context, const char *id, struct job *ret,
                   struct error *error);
    /* Asks for a user's jobs. That one is missing proves nothing. May be NULL. */
    int (*ask_user)(const struct scheduler_context *context, const char *user, struct jobs *ret,
                    struct error *error);
    /* Puts each kind of question once, to see that it gets through. */
    int (*try_questions)(const struct scheduler_context *context, struct error *error);

    /* The ids of the jobs that the scheduler's daemons on this node are running. May be NULL. */
    struct strv (*local_jobs)(const struct scheduler_context *context);
    /* Changes when the scheduler ends a job on this node; 0 if that cannot be told. May be NULL. */
    uint32_t (*activity_stamp)(const struct scheduler_context *context);

    /* The words of `gres hook` that are its own, ending with NULL. `argv` below starts at one. */
    const char *const *hooks;
    /* HOOK_NONE, with the reason, if the call is not one that the scheduler makes. */
    enum hook_phase (*hook_phase)(char *const *argv, const char **ret_reason);
    /* Fills in an event that has its phase. It sets HOOK_NONE if the job is another node's. */
    int (*read_hook)(const struct scheduler_context *context, char *const *argv,
                     struct job_event *event, struct error *error);
    /* `unwired` is the severity of a missing hook; as a note, no script here is read. */
    void (*check_hooks)(struct findings *findings, const struct scheduler_context *context,
                        enum severity unwired);
    /* Holds the server's settings against the node; a health check leaves it out. May be NULL. */
    void (*check_server)(struct findings *findings, const struct scheduler_context *context);
    /* For gres inventory --format= with its word. May be NULL. */
    struct strv (*export_inventory)(struct pool *pool, const struct inventory *inventory);

    /* For a scheduler that picks the GRES, and has cgroups of its own for its jobs: */

    /* The cheapest question about a job that has just started. Its answer proves no end. */
    int (*describe_job)(const struct scheduler_context *context, const char *id, struct job *ret,
                        struct error *error);
    /*
     * Fills in a grant's GRES, CPUs and memory. `job` is NULL if there was no answer. Returns
     * -EINPROGRESS if it has filled in the GRES, and the job's cgroup will soon tell the rest.
     */
    int (*complete)(const struct scheduler_context *context, const struct job *job,
                    struct grant *grant, struct error *error);
    /* As in struct grant; NULL while the job has no process here. */
    const char *(*freezer)(const struct scheduler_context *context, const char *id);
    /* Why a job is over whose answer had no cause; or NULL. */
    const char *(*ask_cause)(const struct scheduler_context *context, const char *id);
    /* The devices that it has drained, as a text for drain_of(). -EOPNOTSUPP if it drains none. */
    int (*ask_drains)(const struct scheduler_context *context, const char **ret,
                      struct error *error);
    const char *(*drain_of)(struct pool *pool, const char *drains, const struct gres *gres);
    /* The command that keeps it from giving out a device. */
    const char *(*drain_command)(struct pool *pool, const struct inventory *inventory,
                                 const char *name, int index);
    /* The job's cgroup that a cgroup is or lies in, and that job's id; or NULL. */
    const char *(*job_cgroup_above)(struct pool *pool, const char *cgroup);
    const char *(*job_of_cgroup)(struct pool *pool, const char *cgroup);
    /* The job's own cgroup, or NULL. May be NULL. */
    const char *(*cgroup_of_job)(const struct scheduler_context *context, const char *id);
    /* Whether the calling process is in a step with a part of its job, and which GPUs that has. */
    bool (*step_gpus)(struct idset *ret);

    /* Asks the host at the far end. The words are its address and port, then ours. May be NULL. */
    int (*job_of_connection)(const struct scheduler_context *context, const char *const words[4],
                             const char **ret, struct error *error);

    /* For one that leaves both to us: */

    /*
     * What a starting job needs here; it also sets the grant's times and memory. Names that the
     * node lacks go to `skipped`. Returns -ENODEV for a request that can never be met.
     */
    int (*demand)(const struct scheduler_context *context, const struct job_event *event,
                  struct grant *grant, struct demand *ret, struct strv *skipped,
                  struct error *error);
    /* The program that starts a task even if its hook has died, and so is guarded. May be NULL. */
    const char *guarded_daemon;
    /* Tries to leave the reason why a job did not start where its user can read it. May be NULL. */
    void (*tell_refusal)(const struct scheduler_context *context, const char *id,
                         const char *reason);
};

extern const struct scheduler slurm_scheduler, pbs_scheduler, torque_scheduler;

const struct scheduler *scheduler_of(enum source source);

/* Scheduler=, with auto settled by what runs or is installed. */
enum source scheduler_choose(struct pool *pool, const struct toolbox *tools, int64_t scheduler);

/* The scheduler whose files the inventory was made from, or else `otherwise`. */
enum source scheduler_of_inventory(const struct inventory *inventory, enum source otherwise);
