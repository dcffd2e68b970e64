/* The calendar for a terminal of 80 columns: a chart by the hour, the list, and the gaps. */
#pragma once

#include "launcher/calendar/agenda.h"
#include "launcher/show/screen.h"

/* The chart has `days` days from today's midnight on. */
void agenda_draw(struct screen *screen, const struct agenda *agenda, int days, uid_t viewer);
