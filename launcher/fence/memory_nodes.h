/* Keeps a user's pages out of other users' GPUs, where a GPU's memory is a NUMA node. */
#pragma once

#include "launcher/state/view.h"

/*
 * Sets AllowedMemoryNodes= on the user's slice, and reads it back. With `holdings` NULL it allows
 * every node. It does nothing on a machine without such GPUs. Needs LOCK_USER.
 */
int fence_memory_nodes(struct view *view, uid_t uid, const struct holdings *holdings);
