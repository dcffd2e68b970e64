/* Records which work the kernel should kill first when memory runs out, and reports such kills. */
#pragma once

#include "launcher/state/view.h"

/* An oom_score_adj that nothing else uses, so that it can be taken back. */
#define FIRST_TO_GO_MARK 999

struct first_to_go {
    struct strv grants; /* the leases of that work */
    const char *why;
    int64_t kills, limit_hits, node_kills; /* the kernel's counts at the last check */
};

bool first_to_go_is_recorded(const struct view *view, uid_t uid);

/*
 * If the kernel has killed some of the recorded work, tells the user and notes the kill in the
 * leases. Then records `next`, or removes the record if `next` is NULL. This function and the next
 * need LOCK_USER.
 */
void first_to_go_replace(struct view *view, uid_t uid, const struct first_to_go *next);

/* The reason for a lease's end, with any such kill added to it. */
const char *reason_with_shortage(struct view *view, struct grant *lease, const char *reason);
