/*
 * While memory is short, makes the work that is furthest over its share the kernel's first choice.
 * The kernel still decides when to kill, so nothing dies while memory is spare.
 */
#pragma once

#include "launcher/state/view.h"

/* Microseconds until memory could be short; 0 if it is. It only reads the kernel's figures. */
int64_t memory_time_to_shortage(void);

enum watch_end {
    WATCH_FINISHED,   /* memory is no longer short, and no mark is left */
    WATCH_UNFINISHED, /* about a minute has passed: call it again, short or not */
    WATCH_NEEDLESS,   /* a scheduler has the memory, or nothing is enforced */
};

enum watch_end memory_watch(struct view *view);
