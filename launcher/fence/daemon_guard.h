/*
 * pbs_mom starts a task even if its launch hook has died, and the task then stays in pbs_mom's
 * cgroup. A device filter on that cgroup closes every GRES to all users but root. root keeps access
 * because the hooks and the daemon need it.
 */
#pragma once

#include "launcher/state/view.h"

/* Attaches the filter, or replaces it, if the scheduler needs one. Needs root's full privileges. */
void daemon_guard_renew(struct view *view);

/* Removes the filter if nothing is enforced, or if the node's scheduler does not need it. */
void daemon_guard_lift_if_unwanted(const struct view *view);
