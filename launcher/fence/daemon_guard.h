/*
 * pbs_mom starts a task whose launch hook has died, and the task then stays in pbs_mom's cgroup. A
 * device filter there closes every GRES to all but root: the hooks and the daemon still need them.
 */
#pragma once

#include "launcher/state/view.h"

/* Attaches the filter in place of the last one, if the scheduler needs it. It takes all of root. */
void daemon_guard_renew(struct view *view);

/* Takes it off once nothing is enforced, or the scheduler is another. */
void daemon_guard_lift_if_unwanted(const struct view *view);
