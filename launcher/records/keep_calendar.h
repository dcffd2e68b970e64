/* Writes the calendar under /run, which lasting_sync() then copies to the disk. */
#pragma once

#include "launcher/calendar/calendar.h"

/* Needs LOCK_NODE. */
int calendar_save(struct view *view, const struct calendar *calendar);

/* Has logins and requests show the maintenance, or no longer. It writes only what has changed. */
void maintenance_publish(struct view *view, const struct maintenance *maintenance);

/* "booking L5 ...", to the journal and to its user's terminals. */
void booking_tell(struct view *view, const struct booking *booking, const char *event,
                  const char *news);
/* The same to the journal alone. */
void booking_log(struct view *view, const struct booking *booking, const char *event,
                 const char *news);
