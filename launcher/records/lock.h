/* The locks between root's programs, which share only files. */
#pragma once

#include "launcher/state/view.h"

/*
 * Locks nest in this order. Only the first three are held while something can hang, and the end of
 * a grant waits for those only with a deadline. Each number is the lock's place in a file that all
 * releases share, so it must not change.
 */
enum lock {
    LOCK_ASK = 0,       /* by uid: one question to the scheduler at a time */
    LOCK_INVENTORY = 6, /* one build of the inventory at a time */
    LOCK_CAPS = 10,     /* by uid: the limits on the user's GPU memory */
    LOCK_END = 1,       /* by grant */
    LOCK_NODE = 2,      /* the records of the node and its inventory, the queue and the calendar */
    LOCK_USER = 3,      /* by uid: the user's grants and fence */
};

/* Waits for the lock. Returns a descriptor that holds it until it is closed. */
int lock_take(struct view *view, enum lock lock, uint32_t key);
/* The same, but it gives up at the monotonic deadline. */
int lock_take_by(struct view *view, enum lock lock, uint32_t key, int64_t deadline);
