#include "launcher/leases/forecast.h"

#include <stdlib.h>

#include "launcher/allocate/allocate.h"

struct question {
    struct pool *pool;
    const struct ledger *empty;
    const struct all_records *records;
    uid_t uid;
    const struct demand *demand;
};

bool lease_is_endless(const struct grant *lease)
{
    return KIND(lease)->outlasts_reboot && !lease->end && lease->state != GRANT_ENDING;
}

struct demand demand_after(struct pool *pool, const struct gres_list *list, struct demand demand,
                           const struct grant *lease)
{
    struct wants whole = demand.quota;

    if (lease->yields)
        return demand;
    demand.quota = (struct wants){0};
    EACH (limit, whole.at, whole.n)
        *PUSH(pool, demand.quota.at, demand.quota.n) = *limit;
    EACH (gres, lease->gres, lease->n_gres)
        quota_spend(list, &demand.quota, gres);
    return demand;
}

bool lease_stands_at(const struct grant *lease, int64_t time, bool commands_end)
{
    /* A run in a reservation has nothing of its own, and ends with that at the latest. */
    if (lease->state == GRANT_ENDING || lease->within || lease->yields)
        return false;
    return lease->end ? lease->end > time : !commands_end || lease_is_endless(lease);
}

static bool is_met_at(const struct question *question, int64_t time, bool commands_end)
{
    struct ledger ledger = ledger_copy(question->pool, question->empty);
    struct demand demand = *question->demand;
    struct allocation unused;

    EACH_GRANT (grant, question->records) {
        if (!lease_stands_at(grant, time, commands_end))
            continue;
        ledger_book(&ledger, grant);
        if (grant->uid == question->uid)
            demand = demand_after(question->pool, &ledger.inventory->gres, demand, grant);
    }
    return allocate(question->pool, &ledger, &demand, &unused) == SHORT_OF_NOTHING;
}

static int compare_times(const void *a, const void *b)
{
    return compare_numbers(*(const int64_t *)a, *(const int64_t *)b);
}

struct forecast forecast_make(struct pool *pool, const struct ledger *empty,
                              const struct all_records *records, uid_t uid,
                              const struct demand *demand, int64_t now)
{
    struct question question = {pool, empty, records, uid, demand};
    int64_t *times = NULL;
    size_t count = 0, low = 0;

    *PUSH(pool, times, count) = now;
    EACH_GRANT (grant, records)
        if (grant->end > now)
            *PUSH(pool, times, count) = grant->end;
    qsort(times, count, sizeof(*times), compare_times);

    size_t high = count - 1;
    if (!is_met_at(&question, times[high], true))
        return (struct forecast){.endless = true};
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (is_met_at(&question, times[middle], true))
            high = middle;
        else
            low = middle + 1;
    }
    return (struct forecast){.not_before = times[low],
                             .is_sure = is_met_at(&question, times[low], false)};
}
