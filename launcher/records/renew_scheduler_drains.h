/* Writes the record of state/scheduler_drains.h. */
#pragma once

#include "launcher/state/view.h"

/* Asks the scheduler, unless it has just been asked, and records its answer. */
void scheduler_drains_renew(struct view *view, int64_t patience_usec);
