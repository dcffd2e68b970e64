/* Messages to the terminals that use a grant. */
#pragma once

#include "launcher/state/view.h"

/* For sshd to pass the last message on before it is stopped. */
#define READING_PAUSE (USEC_PER_SEC / 4)

/*
 * Writes a line to the terminals in the grant's scopes; for a reservation, which any shell can
 * use, to all in the user's slice. Returns how many it reached.
 */
int terminals_tell(struct view *view, const struct grant *grant, const char *format, ...) PRINTF(3);

/* The same for the user's terminals in these cgroups. */
int terminals_tell_in(struct view *view, uid_t uid, const struct strv *cgroups, const char *format,
                      ...) PRINTF(4);
