/* The database's copy of the calendar, which replaces one that is lost. */
#pragma once

#include "launcher/db/db.h"

/* It writes only after a change, and only a calendar that reads. */
void calendar_copy_keep(struct db *db);

/* Does nothing if there is a calendar that reads, or no copy. */
int calendar_copy_restore(struct view *view);
