/* Bookings whose time has come, and what has to make room for them or for the maintenance. */
#pragma once

#include "launcher/leases/round.h"

/* Makes a reservation of each booking that is due. It comes before the queue is served. */
int bookings_begin(struct round *round);

/* Tells the runs that yield, just early enough. It comes after the queue is served. */
int bookings_make_room(struct round *round);
