/* What keeps `gres setup` from locking anyone out. */
#pragma once

#include "launcher/admin/pam_plan.h"
#include "launcher/state/view.h"

/*
 * Fails if an exempt group or the module is missing, or if the caller could no longer log in.
 * `offline`, the groups and the caller are those of another machine.
 */
int setup_guard(struct view *view, const struct pam_wishes *wishes, enum source source,
                bool offline, struct error *error);
