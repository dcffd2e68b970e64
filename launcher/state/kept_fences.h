/*
 * Users who have made a Docker container. Docker can start one at any time, also at boot, so their
 * fences stand whether or not they have a process.
 */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/view.h"

/* True also if the export does not read. */
bool fence_is_kept(const struct view *view, uid_t uid);
/* Gives each of these users an entry. */
int kept_fences_add(struct view *view, struct all_records *records);
