/* The memory limit of a user's fence. All of this needs LOCK_USER. */
#pragma once

#include "launcher/allocate/memory_shares.h"
#include "launcher/state/places.h"
#include "pam_gres/confine/limits.h"

/* The limit that the fence should have now; 0 for none. */
int64_t fence_memory_now(struct view *view, const struct holdings *holdings,
                         const struct places *places, bool has_shared, struct memory_terms terms);

/*
 * Puts `memory` into `limits`, capped at the site's own limit. Returns LIMIT_MEMORY, or 0 if
 * pam_gres has never limited the slice's memory and should leave that setting alone.
 */
int fence_memory_limits(struct view *view, const struct holdings *holdings, int64_t memory,
                        struct limits *limits);

/* Whether pam_gres has set the slice's MemoryMax=. */
bool fence_memory_was_set(struct view *view, uid_t uid);
