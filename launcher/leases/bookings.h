/* Makes, lengthens and cancels bookings. Each change is on the disk when its call succeeds. */
#pragma once

#include "launcher/calendar/calendar.h"
#include "launcher/leases/request.h"

/* The request's ticket gets the booking's id. A call with the same token finds it again. */
int booking_make(struct view *view, struct lease_request *request, int64_t begin, bool by_root);

/* Returns 1 if it has begun meanwhile. `settings` is NULL for root. */
int booking_extend(struct view *view, const char *id, int64_t more, const struct settings *settings,
                   struct booking *ret);

/* Takes them out of the calendar, which it records, and tells why. It needs LOCK_NODE. */
int bookings_cancel(struct view *view, struct calendar *calendar, const struct strv *ids,
                    const char *reason, bool tells_users);
