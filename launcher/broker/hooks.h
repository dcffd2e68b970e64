/* What the schedulers' prologs and epilogs do. They run as root, and work without gresd. */
#pragma once

#include "launcher/broker/broker.h"

/* A job as its hook names it. */
struct hooked_job {
    const char *id;
    uid_t uid;
    const char *user;
};

/* Records what the prolog knows. It asks Slurm only if the records contradict that. */
int slurm_job_starts(struct broker *broker, const struct hooked_job *job, const struct idset *gpus);

/* The same if the records show nothing in the job's way; otherwise it fails and changes nothing. */
int slurm_job_starts_plainly(struct broker *broker, const struct hooked_job *job,
                             const struct idset *gpus);

/*
 * Picks the job's GRES and confines `process`, which becomes the job; 0 if there is none here.
 * Returns -ENODEV if the request can never be met. After any other failure, try again later.
 */
int torque_job_starts(struct broker *broker, const struct hooked_job *job, pid_t process);

/* Returns -EBUSY if a holder outlives SIGKILL. */
int job_ends(struct broker *broker, const struct hooked_job *job, const char *reason);
