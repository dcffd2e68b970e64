/* The end of a grant. Each step can be repeated, so any worker can finish an end that was cut off.
 */
#pragma once

#include "launcher/records/mark_ending.h"

/*
 * Marks the grant, narrows the fence, ends the holders of its files, and removes its record.
 * Returns -EBUSY if a holder outlives SIGKILL. After any failure the grant stays `ending`, and
 * keeps its GRES.
 */
int grant_end(struct view *view, const struct grant *grant, struct ending why);
