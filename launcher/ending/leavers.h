/* The processes that go with a share, where their user keeps its GPU through another lease. */
#pragma once

#include "launcher/ending/end_plan.h"
#include "launcher/holders/holders.h"

/*
 * Whether a process that works under these leases goes at the end of `ending`. One that another
 * lease covers stays, unless it is why `ending` was over its share. Pure.
 */
bool goes_with_lease(const struct holdings *holdings, const struct strv *leases,
                     const struct grant *ending);

/* By `work`, the drivers' answer, or where that lists nobody by open files. Hold LOCK_USER. */
struct holders leavers_find(struct pool *pool, struct view *view, const struct grant *ending,
                            const struct end_plan *plan, const struct drivers *work);
