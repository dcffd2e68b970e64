/* Keeps logins and their like on their user's reservations, and off the GPUs of runs. */
#pragma once

#include "launcher/state/places.h"

/*
 * Brings one scope up to date with the reservations, and returns whether it has changed. One
 * without a grant begins to follow them. `cap` is LoginMemory=. Pure.
 */
bool scope_follow(struct pool *pool, const struct holdings *holdings, int64_t cap,
                  struct scope *scope);

/* The same for all of a fenced user's scopes, on systemd and on record. Needs LOCK_USER. */
void scopes_follow(struct view *view, const struct holdings *holdings, struct places *places);
