/* The calendar for programs: JSON, and iCalendar as in RFC 5545. */
#pragma once

#include "launcher/calendar/agenda.h"
#include "launcher/show/json.h"

json_t *agenda_json(const struct agenda *agenda);
/* begin and reason, or null. */
json_t *json_maintenance(const struct maintenance *maintenance);

/* What has no end lasts to the end of the agenda. */
const char *agenda_ics(const struct agenda *agenda);
