/* Has runs that yield give way to the bookings and the maintenance. */
#pragma once

#include "launcher/leases/round.h"

/* Tells them just early enough. It comes after the queue is served. */
int bookings_make_room(struct round *round);
