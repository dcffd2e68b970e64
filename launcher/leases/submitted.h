/* Starts the service of a submitted run that has its lease. */
#pragma once

#include "launcher/state/view.h"

/* Why none of the user's runs is to start just now, or NULL. */
const char *submitted_must_wait(const struct view *view, uid_t uid);

/* For a lease whose supervisor has not called yet. Returns why it is over, or NULL. */
const char *submitted_launch(struct view *view, struct grant *lease);
