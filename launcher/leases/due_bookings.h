/* Bookings whose time has come. */
#pragma once

#include "launcher/leases/round.h"

/* Makes a reservation of each booking that is due. It comes before the queue is served. */
int bookings_begin(struct round *round);
