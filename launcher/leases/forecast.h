/* When a request that is short could be met, by the time limits of the leases in its way. Pure. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/state/all_records.h"

struct forecast {
    bool endless; /* it waits for something that has no end: a reservation, a stray, a drain */
    int64_t not_before; /* seconds since the epoch, unless a lease ends early */
    bool is_sure;       /* it also needs no command to end that has no limit */
};

/* `empty` has no lease booked. `demand` has the user's whole quota. */
struct forecast forecast_make(struct pool *pool, const struct ledger *empty,
                              const struct all_records *records, uid_t uid,
                              const struct demand *demand, int64_t now);

/* Whether only its user or an admin can end it. */
bool lease_is_endless(const struct grant *lease);

/* Whether it is still in others' way then. `commands_end` counts those without a limit as over. */
bool lease_stands_at(const struct grant *lease, int64_t time, bool commands_end);

/* The demand with what the lease holds taken off its quota, which it copies. */
struct demand demand_after(struct pool *pool, const struct gres_list *list, struct demand demand,
                           const struct grant *lease);
