/* Writes the records of state/tallies.h. */
#pragma once

#include "launcher/state/tallies.h"

/* `cause` may be NULL. */
void refusals_add(struct pool *pool, struct refusals *refusals, const char *cause);
int refusals_save(struct view *view, const struct refusals *refusals);
void scheduler_contact_note(const struct view *view, bool answered);
