/*
 * Users who have made a Docker container. Docker can start one at any time, also at boot, so their
 * fences stand whether or not they have a process.
 */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/view.h"

bool fence_is_kept(const struct view *view, uid_t uid);
int fence_keep(struct view *view, uid_t uid);
/* Gives each of these users an entry. */
void kept_fences_add(const struct view *view, struct all_records *records);
