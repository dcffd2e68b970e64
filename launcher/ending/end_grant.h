/* The end of a grant. Every step can be repeated, so whoever finds one half done finishes it. */
#pragma once

#include "launcher/state/view.h"

/* The reasons, or their beginnings, that also cancel a submitted run which has not begun. */
#define RELEASED "released by "
#define USER_DELETED "its user was deleted"

/* From here on no login gets the grant. Returns -ESTALE if it was ending already. */
int grant_mark_ending(struct view *view, struct grant *grant, const char *reason);
/* The same, but it fails if the record's end is no longer the one that the caller went by. */
int grant_mark_unless_extended(struct view *view, struct grant *grant, const char *reason);

/*
 * Marks it, narrows the fence, ends what holds its files, and removes its record. Returns -EBUSY
 * if a holder outlives SIGKILL. After any failure the grant stays, ending, and keeps its GRES.
 */
int grant_end(struct view *view, const struct grant *grant, const char *reason);
