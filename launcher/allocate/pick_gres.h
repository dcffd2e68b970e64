/* Which of the free GRES a request gets. Pure. */
#pragma once

#include "launcher/allocate/ledger.h"

/* How much to take of each GRES of the inventory, within `quota`; NULL if there are too few. */
int64_t *pick_gres(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                   struct wants quota);
