/* Messages to the terminals that use a grant. */
#pragma once

#include "launcher/state/view.h"

/* The time that sshd gets to pass the last message on before it is stopped. */
#define READING_PAUSE (USEC_PER_SEC / 4)

/*
 * Writes a line to the terminals in the grant's scopes. The line goes to all terminals in the
 * user's slice for a reservation, a submitted run, or a lease whose command has left processes
 * behind. Returns how many terminals it reached.
 */
int terminals_tell(struct view *view, const struct grant *grant, const char *format, ...) PRINTF(3);

/* The same for the user's terminals in these cgroups. */
int terminals_tell_in(struct view *view, uid_t uid, const struct strv *cgroups, const char *format,
                      ...) PRINTF(4);
