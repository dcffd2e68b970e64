/* Keeps the node record and the inventory true to the configuration and the hardware. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/view.h"

/*
 * An unreadable configuration does not fail the call. The error goes into node.problem, and the
 * last good inventory stays. `how` has REFRESH_ flags.
 */
int node_refresh(struct view *view, unsigned how);

/* For a request that comes between an edit of the inventory's files and gresd's own refresh. */
int node_refresh_if_changed(struct view *view);

/* Records the shared cores as they are after a grant or an end. Needs LOCK_NODE. */
int node_refresh_shared_cores(struct view *view, const struct all_records *records);
