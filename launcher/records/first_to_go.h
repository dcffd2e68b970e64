/* The record of whose work the kernel is to kill first for memory, and the news of a kill. */
#pragma once

#include "launcher/state/view.h"

struct first_to_go {
    struct strv grants; /* the leases of that work */
    const char *why;
    int64_t kills, limit_hits, node_kills; /* the kernel's counts at the last look */
};

bool first_to_go_is_recorded(const struct view *view, uid_t uid);

/*
 * If the kernel has killed some of the recorded work, tells the user and notes that in the leases.
 * Then records `next`, or with NULL nothing. This and the following need LOCK_USER.
 */
void first_to_go_replace(struct view *view, uid_t uid, const struct first_to_go *next);

/* The reason for a lease's end, with any such kill added to it. */
const char *reason_with_shortage(struct view *view, struct grant *lease, const char *reason);
