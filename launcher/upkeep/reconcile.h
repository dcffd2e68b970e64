/* Makes the node, the job grants and the fences agree with the world again. */
#pragma once

#include "launcher/state/view.h"
#include "launcher/upkeep/wakeups.h"

enum {
    RECONCILE_ASK = 1 << 0,     /* ask the scheduler about the jobs that are in doubt */
    RECONCILE_FORCE = 1 << 1,   /* trust nothing that was worked out or set before */
    RECONCILE_ASK_ALL = 1 << 2, /* ask it about every job on the node */
};

/* Refreshes the node's record, then sets or lifts every user's fence as the policy and the PAM
 * files say. */
int reconcile(struct view *view, unsigned how, struct wakeups *wakeups);

/* The paths whose change calls for a reconcile on any node. */
void reconcile_add_fixed_paths(struct pool *pool, struct strv *paths);
