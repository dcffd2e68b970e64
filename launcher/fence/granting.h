/* Books the GRES that pam_gres itself picks, under a lock so that no GRES is picked twice. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/view.h"

/* Takes LOCK_NODE and loads everyone's records, recovering damaged ones. Returns the lock. */
int granting_begin(struct view *view, struct all_records *ret);

/* Writes the grant and adds it to `records`. fence_sync() makes it active. */
int granting_add(struct view *view, struct all_records *records, struct grant *grant);
