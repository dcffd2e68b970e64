/* The slices inside a fence. Their limits wait in systemd's drop-ins while they do not run. */
#pragma once

#include "launcher/state/view.h"

/*
 * Gives a fenced user's slice what the scope at the cgroup `starter` has, or with NULL the user's
 * reservations. A slice that has a process stays as it is.
 */
int inner_slice_prepare(struct view *view, uid_t uid, const char *unit, const char *starter);

/* Keeps the slice's limits for some minutes more. False if it has none. Needs LOCK_USER. */
bool inner_slice_keep(struct view *view, const char *unit);

/* Removes the limits and the records of the slices that have long had no process. */
void inner_slices_tidy(struct view *view);
