/* Tells runs that yield to give way. The tick then signals and ends them. */
#pragma once

#include "launcher/calendar/yielding.h"
#include "launcher/leases/round.h"

/* When a run that yields could be gone, grace and all. */
int64_t yielder_soonest_gone(const struct round *round, const struct grant *lease);
/* The most seconds that one of the runs that yield could still take to go; 0 if there is none. */
int64_t yielders_longest_departure(const struct round *round);

/* It gets its --signal now, and SIGTERM after `lead`. `to` names what needs its GRES. */
void yielder_tell(struct round *round, const struct grant *lease, int64_t lead, const char *to);
