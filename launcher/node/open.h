/* How root's programs get their view. */
#pragma once

#include "launcher/state/view.h"

/* Like view_load(), but also creates the state directory, and refreshes a stale node record. */
int root_open(struct pool *pool, struct view *ret);

/*
 * For code that ends grants, which must not wait for a new inventory or fail if none can be built.
 */
int root_open_to_end(struct pool *pool, struct view *ret);
