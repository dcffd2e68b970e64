/* The questions to the drivers that nobody waits for: the upkeep's and those for the metrics. */
#pragma once

#include "launcher/state/view.h"

/* Like view_glance_at_drivers(), but it lets the GPUs of an idle node sleep. */
void drivers_ask_routinely(struct view *view, int64_t max_age);
