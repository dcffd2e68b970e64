/* The processes that go with a share, where their user keeps its GPU through another lease. */
#pragma once

#include "launcher/ending/end_plan.h"
#include "launcher/holders/holders.h"
#include "launcher/state/view.h"

/* By `work`, the drivers' answer, or where that lists nobody by open files. Hold LOCK_USER. */
struct holders leavers_find(struct pool *pool, struct view *view, const struct grant *ending,
                            const struct end_plan *plan, const struct drivers *work);
