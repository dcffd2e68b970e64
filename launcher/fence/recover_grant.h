/* A grant whose record does not read still has its devices, and its limits. */
#pragma once

#include "launcher/state/places.h"
#include "launcher/state/view.h"

/*
 * Loads a user's records, and drops those of dead scopes. A damaged grant is replaced with its
 * copy, or else with one for what the fence holds beyond the other grants; the old record is kept
 * as damaged.ID. Needs LOCK_USER.
 */
int user_load_mended(struct view *view, uid_t uid, struct holdings *holdings,
                     struct places *places);
