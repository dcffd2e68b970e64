/* Finds the processes that must end with a grant, and spares those that only have its GPUs open. */
#pragma once

#include "launcher/ending/end_plan.h"
#include "launcher/holders/holders.h"
#include "launcher/state/view.h"

/* Call this before each use: the user may get the same GPU, or a sibling slice, at any time. */
int load_released_files(struct pool *pool, struct view *view, const struct grant *grant,
                        struct strv *ret);

/* Renews view->drivers if the grant has a GPU and there is a process to judge. */
void ask_drivers_for_end(struct view *view, const struct grant *grant, const struct end_plan *plan);

/*
 * Finds the holders, and returns LOCK_USER, taken. The lock keeps a new grant from arriving between
 * this reading of the records and the caller's signals. Each holder lists only the files that are
 * still released. Spared holders are recorded, and not returned.
 */
int find_holders_to_end(struct pool *pool, struct view *view, const struct grant *grant,
                        const struct end_plan *plan, const char *cgroup, struct holders *ret);
