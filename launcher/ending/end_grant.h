/* The end of a grant. Every step can be repeated, so whoever finds one half done finishes it. */
#pragma once

#include "launcher/records/mark_ending.h"

/*
 * Marks it, narrows the fence, ends what holds its files, and removes its record. Returns -EBUSY
 * if a holder outlives SIGKILL. After any failure the grant stays, ending, and keeps its GRES.
 */
int grant_end(struct view *view, const struct grant *grant, struct ending why);
