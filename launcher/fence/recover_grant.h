/* Recovers a grant whose record cannot be read, so that it keeps its devices and its limits. */
#pragma once

#include "launcher/state/places.h"
#include "launcher/state/view.h"

/*
 * Loads a user's records, and drops those of dead scopes. A damaged grant is replaced with its
 * copy. Without a copy, it is rebuilt from what the fence allows beyond the user's other grants.
 * The old record is kept as damaged.ID. Needs LOCK_USER.
 */
int user_load_mended(struct view *view, uid_t uid, struct holdings *holdings,
                     struct places *places);
