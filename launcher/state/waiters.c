#include "launcher/state/waiters.h"

#include <inttypes.h>
#include <stdlib.h>

#include "launcher/state/id_ranges.h"
#include "launcher/util/fatal_pool.h"

struct waiter waiter_of(const struct ticket *ticket)
{
    FATAL_POOL(pool);
    const struct request *request = &ticket->request;
    const char *gres = pool_printf(
        &pool, "%d %s %s %" PRId64 " %" PRId64, request->yields, or_else(request->gres, ""),
        idset_format(&pool, &request->indexes), request->gpu_share, request->least_gpu_memory);
    const char *rest = pool_printf(&pool, "%d %d %" PRId64 " %d %" PRId64, ticket->kind,
                                   request->cpus, request->memory, request->binding, request->time);

    return (struct waiter){.number = lease_number(ticket->id),
                           .uid = ticket->uid,
                           .likeness = (hash_text(0, gres) << 16) | (hash_text(0, rest) & 0xffff),
                           .site = ticket->site,
                           .revision = ticket->revision,
                           .asker = ticket->asker,
                           .slot = ticket->slot ? ticket->slot : lease_number(ticket->id),
                           .rank = ticket->rank,
                           .array = id_range_of(ticket->array).first,
                           .within = lease_number(ticket->within),
                           .most_at_once = ticket->most_at_once,
                           .is_barred = ticket->held || ticket->awaits,
                           .yields = request->yields};
}

uint32_t waiter_gres_hash(const struct waiter *waiter)
{
    return waiter->likeness >> 16;
}

bool waiters_are_alike(const struct waiter *a, const struct waiter *b, bool wholly)
{
    return a->uid == b->uid && !a->asker.pid == !b->asker.pid &&
           (wholly ? a->likeness == b->likeness : waiter_gres_hash(a) == waiter_gres_hash(b));
}

/* Commands that a loop starts in the background race to gresd, so their numbers say little. */
int waiters_compare_own(const struct waiter *a, const struct waiter *b)
{
    int order = compare_numbers(!a->asker.pid, !b->asker.pid);

    order = order ? order : compare_numbers(a->asker.started, b->asker.started);
    order = order ? order : compare_numbers(a->asker.pid, b->asker.pid);
    order = order ? order : compare_numbers(b->rank, a->rank);
    return order ? order : compare_numbers(a->number, b->number);
}

static int compare_with_waiter(const void *number, const void *waiter)
{
    return compare_numbers(*(const int64_t *)number, ((const struct waiter *)waiter)->number);
}

struct waiter *waiters_find(const struct waiters *waiters, int64_t number)
{
    return waiters->n ? bsearch(&number, waiters->at, waiters->n, sizeof(*waiters->at),
                                compare_with_waiter)
                      : NULL;
}
