/* Puts the limits on GPU memory on a user's cgroups, and takes off those that are over. */
#pragma once

#include "launcher/fence/cap_plan.h"

/*
 * Without a scheduler it can wait for a driver, so hold no lock there. A lease's limit that does
 * not take is logged and left to the watch. It fails if a job's does not take, or a limit stays too
 * low. With `again`, those on record are set once more.
 */
int caps_sync(struct view *view, uid_t uid, bool again);

/* The same before a command starts. It then unmarks the grant's GRES whose cap has not taken. */
int caps_sync_for(struct view *view, const struct grant *grant);

/* The way by which the user's shares of this GPU are kept now. */
enum keeping caps_way_of(struct view *view, uid_t uid, const struct gres *gpu);
