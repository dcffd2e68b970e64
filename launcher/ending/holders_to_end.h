/* Finds the processes that must end with a grant, and spares those that only have it open. */
#pragma once

#include "launcher/ending/end_plan.h"
#include "launcher/holders/holders.h"
#include "launcher/state/view.h"

/* To be read for each use: the user may get the same GPU, or a sibling slice, at any time. */
int load_released_files(struct pool *pool, struct view *view, const struct grant *grant,
                        struct strv *ret);

/* Renews view->drivers if the grant has a GPU and there is a process to judge. */
void ask_drivers_for_end(struct view *view, const struct grant *grant, const struct end_plan *plan);

/*
 * Returns the holders with LOCK_USER taken, so that no new grant comes between this look at the
 * records and a signal. They have only the files that are released still. Those that are spared
 * go on record instead.
 */
int find_holders_to_end(struct pool *pool, struct view *view, const struct grant *grant,
                        const struct end_plan *plan, const char *cgroup, struct holders *ret);
