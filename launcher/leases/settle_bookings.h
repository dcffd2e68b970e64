/* What time and the node's changes do to the bookings, and what their users are told of it. */
#pragma once

#include "launcher/calendar/timetable.h"

/* Both return whether the calendar has to be saved. */

/* Those that are over, and those whose reservation is there already. */
bool bookings_drop_past(struct view *view, const struct all_records *records,
                        struct calendar *calendar);

/* Afterwards all bookings of the timetable fit, but for those that are out. */
bool bookings_settle(struct view *view, struct timetable *timetable, struct calendar *calendar,
                     const struct outage *outages);
