/* Whether a lease is being used. */
#pragma once

#include "launcher/state/view.h"

/* What one look at a lease shows. */
struct lease_use {
    bool held;        /* a process has one of its files open, or a context */
    int highest_load; /* of its GPUs, in percent; -1 if that of one is unknown */
    int64_t cpu;      /* microseconds of CPU time that its work has had */
};

/* Pure. `now` is monotonic. */
bool lease_is_in_use(const struct grant *lease, struct lease_use use, int64_t now);

/* Whether it has a device, without which nothing shows a use. */
bool lease_can_idle(struct pool *pool, const struct grant *lease);
/* The seconds between two looks. */
int64_t idle_sample_interval(const struct grant *lease);
/*
 * Looks at the lease if the last look is `max_age` microseconds old, notes the result in its
 * record, and warns its user if it is soon to end. Returns whether it looked.
 */
bool lease_sample_use(struct view *view, struct grant *lease, int64_t max_age);
