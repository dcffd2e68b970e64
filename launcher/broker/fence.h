/* Brings one user's slice in line with the records: the fence, and the scopes inside it. */
#pragma once

#include "launcher/broker/broker.h"

enum {
    FENCE_NEEDED = 1 << 0, /* something is about to run in the slice */
    FENCE_FORCE = 1 << 1,  /* set it even if its record is current */
};

/* Sets, moves or lifts the fence, reads it back, and then publishes the booked grants. */
int fence_sync(struct broker *broker, uid_t uid, unsigned how);

/* What a Torque job itself runs in. Torque enforces memory in its own way, so this does not. */
struct scope torque_job_scope(struct pool *pool, const struct grant *grant);
