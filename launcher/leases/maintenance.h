/* Plans and ends the maintenance of the whole node. */
#pragma once

#include "launcher/calendar/calendar.h"

/*
 * An `at` of 0 ends it. The change is on the disk when the call succeeds. `ret_concerned` gets the
 * bookings that it cuts into, whose users are told.
 */
int maintenance_set(struct view *view, struct maintenance maintenance, struct strv *ret_concerned);
