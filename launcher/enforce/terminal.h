/* Messages to the terminals that use a grant. */
#pragma once

#include "launcher/state/view.h"

/*
 * Writes a line to the terminals in the grant's scopes; for a reservation, which any shell can
 * use, to all in the user's slice. Returns how many it reached.
 */
int terminals_tell(struct view *view, const struct grant *grant, const char *format, ...) PRINTF(3);
