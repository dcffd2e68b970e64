/* How root's programs, which share only files, take turns and wake gresd. */
#pragma once

#include "launcher/state/view.h"

/*
 * In the order in which they may be nested. Only the first two are held while something can hang,
 * and the end of a grant takes neither. The numbers place them in the file that all releases share.
 */
enum lock {
    LOCK_ASK = 0,       /* by uid: one question to the scheduler at a time */
    LOCK_INVENTORY = 6, /* one build of the inventory at a time */
    LOCK_END = 1,       /* by grant */
    LOCK_NODE = 2,      /* the records of the node and its inventory, the queue, and booking */
    LOCK_USER = 3,      /* by uid: the user's grants and fence */
};

/* Waits for the lock. Returns a descriptor that holds it until it is closed. */
int lock_take(struct view *view, enum lock lock, uint32_t key);

/* Has gresd look at the records soon. For hooks and setup, which change them from outside. */
void gresd_wake(struct view *view);
