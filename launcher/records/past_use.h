/* Writes a user's past use, for Queue=fair. Hold LOCK_USER. */
#pragma once

#include "launcher/state/turns.h"

void past_use_save(const struct view *view, uid_t uid, const struct past_use *use);
/* Charges a lease that is over to its user. */
void past_use_charge(const struct view *view, const struct grant *lease);
