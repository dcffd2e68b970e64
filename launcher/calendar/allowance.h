/* What the policy lets one user book. Pure. */
#pragma once

#include "launcher/calendar/timetable.h"

#define BOOKINGS_LIMIT 4096
#define USER_BOOKINGS_LIMIT 256 /* that the user has made */

/* Its time against BookAhead= and the grace. `settings` is NULL for what root books. */
int booking_check_time(struct pool *pool, const struct booking *booking,
                       const struct settings *settings, int64_t now, struct error *error);

/* For a plan that has the booking: its user's bookings against MaxBooked= and the limits above. */
int booking_check_amount(const struct timetable *plan, const struct booking *booking,
                         const struct settings *settings, struct error *error);
