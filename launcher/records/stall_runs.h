/* Writes and lifts the stalls of state/stalls.h. */
#pragma once

#include "launcher/state/stalls.h"
#include "launcher/state/view.h"

/* A stall that has this reason already is left as it is. */
void stall_put(struct view *view, struct stall stall, const char *reason);
void stall_lift(struct view *view, struct stall stall);

/* Whether a stall has come or gone in the last few minutes. */
bool stalls_are_fresh(const struct view *view);
