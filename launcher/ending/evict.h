/* Ends the processes that an ended grant leaves behind. */
#pragma once

#include "launcher/ending/end_plan.h"
#include "launcher/state/view.h"

/*
 * Returns 0 once a pass finds nothing left. Returns -EBUSY if a holder outlives SIGKILL, -EAGAIN if
 * the search could not be finished, and -EINPROGRESS if a long grace is not over yet.
 */
int evict(struct view *view, const struct grant *grant, const struct end_plan *plan);
