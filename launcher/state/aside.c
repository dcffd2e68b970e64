#include "launcher/state/aside.h"

#include <stdlib.h>

#include "launcher/state/id_ranges.h"
#include "launcher/util/fatal_pool.h"

static int compare_members(const void *a, const void *b)
{
    return waiters_compare_own(*(struct waiter *const *)a, *(struct waiter *const *)b);
}

static void limit_array(struct pool *pool, const struct all_records *records, struct waiters array)
{
    struct waiter **members = pool_alloc(pool, array.n, sizeof(struct waiter *));
    int room = array.at->most_at_once;
    bool is_ranked = false;

    EACH_GRANT (grant, records)
        room -= id_range_of(grant->array).first == array.at->array;
    EACH (waiter, array.at, array.n) {
        members[waiter - array.at] = waiter;
        is_ranked |= waiter->rank != 0;
    }
    if (is_ranked)
        qsort(members, array.n, sizeof(struct waiter *), compare_members);
    for (size_t i = 0; i < array.n; i++)
        members[i]->is_barred = members[i]->is_barred || room-- <= 0;
}

struct waiters waiters_set_aside(struct pool *pool, const struct all_records *records,
                                 struct waiters *waiters)
{
    struct waiters aside = {0};
    size_t kept = 0;

    for (size_t from = 0, to = 0; from < waiters->n; from = to) {
        while (to < waiters->n && waiters->at[to].array == waiters->at[from].array)
            to++;
        if (waiters->at[from].most_at_once)
            limit_array(pool, records, (struct waiters){waiters->at + from, to - from});
    }
    EACH (waiter, waiters->at, waiters->n) {
        if (waiter->is_barred || waiter->within)
            *PUSH(pool, aside.at, aside.n) = *waiter;
        else
            waiters->at[kept++] = *waiter;
    }
    waiters->n = kept;
    return aside;
}

const char *aside_cause(struct pool *pool, const struct ticket *ticket, bool is_barred)
{
    if (ticket->held)
        return pool_printf(pool, "gres unhold %s%s", ticket->id,
                           ticket->held == HELD_BY_ROOT ? ", by root" : "");
    if (ticket->awaits && ticket->after && ticket->after_any)
        return pool_printf(pool, "%s to succeed and %s to end", ticket->after, ticket->after_any);
    if (ticket->awaits)
        return pool_printf(pool, "%s to %s", or_else(ticket->after, ticket->after_any),
                           ticket->after ? "succeed" : "end");
    if (is_barred)
        return pool_printf(pool, "a run of %s to end, as at most %d run%s at once", ticket->array,
                           ticket->most_at_once, ticket->most_at_once == 1 ? "s" : "");
    return pool_printf(pool, "its turn in reservation %s%s%s", ticket->within,
                       ticket->waits_for ? ", as " : "", or_else(ticket->waits_for, ""));
}
