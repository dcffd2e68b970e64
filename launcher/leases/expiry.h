/* When a lease is over. */
#pragma once

#include "launcher/records/mark_ending.h"

struct lease_outlook {
    struct ending over; /* it has a reason if the lease has to end now */
    int64_t wake;       /* when to look again, in monotonic microseconds; 0 for never */
    bool launch;        /* its submitted run's service has to be started */
    pid_t witness;      /* look again when this process exits; 0 for none */
};

/* It also notes in the lease's record when it was last in use. */
struct lease_outlook lease_outlook(struct view *view, struct grant *lease);

/* Whether a lease has lost its asker and all of its processes; a submitted one, its supervisor. */
bool lease_is_abandoned(struct view *view, const struct grant *lease, pid_t *ret_witness);
