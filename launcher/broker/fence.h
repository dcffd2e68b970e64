/* Brings one user's slice in line with the records: the fence, and the scopes inside it. */
#pragma once

#include "launcher/broker/broker.h"

enum {
    FENCE_NEEDED = 1 << 0, /* something is about to run in the slice */
    FENCE_FORCE = 1 << 1,  /* set it even if its record is current */
};

/* Sets, moves or lifts the fence, reads it back, and then publishes the booked grants. */
int fence_sync(struct broker *broker, uid_t uid, unsigned how);

/*
 * Takes LOCK_USER and reads the grant again, to change it. Returns the lock, or -ESTALE if the
 * grant has ended or is ending.
 */
int grant_lock(struct broker *broker, struct grant *grant);

/* Writes a new grant's record and its journal entry. */
int grant_publish(struct broker *broker, const struct grant *grant);

/* The user's recorded scopes that have a process in them. */
struct scopes scopes_alive(struct broker *broker, uid_t uid);
/* Removes the records of the others. Needs LOCK_USER. */
void scopes_forget_dead(struct broker *broker, uid_t uid);

/* What a Torque job itself runs in. Torque enforces memory in its own way, so this does not. */
struct scope torque_job_scope(struct pool *pool, const struct grant *grant);

bool slice_is_active(struct broker *broker, uid_t uid);
