/* Sleeps until one of a few files changes, so that a command at rest never wakes. */
#pragma once

#include <signal.h>

#include "pam_gres/base/text.h"

/*
 * Watches those of the files that exist. Call it before looking at them. Returns a descriptor, or
 * -1 if they cannot be watched.
 */
int changes_watch(const char *const *paths);

/*
 * Returns at a change, at the monotonic deadline if there is one, and with -1 each second. `mask`
 * may be NULL; else it is in force meanwhile, and the result is false after a signal's handler.
 */
bool changes_await(int watch, int64_t deadline, const sigset_t *mask);
