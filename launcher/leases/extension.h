/* More time for a lease, as far as the calendar allows. */
#pragma once

#include "launcher/leases/round.h"

/*
 * Moves the lease's end, and the seats of the bookings that have to make room; the caller saves
 * the lease. It fails with the time that the lease can have.
 */
int lease_move_end(struct round *round, struct grant *lease, int64_t more);
