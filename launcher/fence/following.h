/*
 * Limits logins, cron jobs and containers to their user's reservations, without the GPUs of runs.
 */
#pragma once

#include "launcher/state/places.h"

/*
 * Brings one scope up to date with the reservations, and returns whether the scope has changed. A
 * scope without a grant begins to follow the reservations. `cap` is LoginMemory=. Pure.
 */
bool scope_follow(struct pool *pool, const struct holdings *holdings, int64_t cap,
                  struct scope *scope);

/*
 * Does that for all of a fenced user's scopes, in systemd and in the records. Those whose cgroups
 * are in `desktop` get only the fence, like the rest of a desktop. Needs LOCK_USER.
 */
void scopes_follow(struct view *view, const struct holdings *holdings, const struct strv *desktop,
                   struct places *places);
