/* The slices inside a fence. While one is not running, systemd's drop-ins keep its limits. */
#pragma once

#include "launcher/state/view.h"

/*
 * Gives the inner slice `unit` of a fenced user the limits of the scope whose cgroup is `starter`.
 * If `starter` is NULL, the slice gets the user's reservations. A slice that has a process stays as
 * it is.
 */
int inner_slice_prepare(struct view *view, uid_t uid, const char *unit, const char *starter);

/* Keeps the slice's limits for some minutes more. False if it has none. Needs LOCK_USER. */
bool inner_slice_keep(struct view *view, const char *unit);

/* Removes the limits and the records of the slices that have long had no process. */
void inner_slices_tidy(struct view *view);
