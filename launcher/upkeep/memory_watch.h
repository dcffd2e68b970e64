/*
 * While memory is short, makes the work that is furthest over its share the kernel's first choice.
 * The kernel still decides when to kill, so nothing dies while memory is spare.
 */
#pragma once

#include "launcher/state/view.h"

/* Microseconds until memory could be short; 0 if it is. It only reads the kernel's figures. */
int64_t memory_time_to_shortage(void);

/* Returns once memory is no longer short, or after about a minute. False if it is not our job. */
bool memory_watch(struct view *view);
