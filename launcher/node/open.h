/* How root's programs get their view. */
#pragma once

#include "launcher/state/view.h"

/* view_load(), but it creates the state directory, and refreshes a stale record of the node. */
int root_open(struct pool *pool, struct view *ret);

/* For whatever ends grants, which must neither wait for a new inventory nor fail with it. */
int root_open_to_end(struct pool *pool, struct view *ret);
