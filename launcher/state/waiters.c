#include "launcher/state/waiters.h"

#include <inttypes.h>
#include <stdlib.h>

#include "launcher/util/fatal_pool.h"

struct waiter waiter_of(const struct ticket *ticket)
{
    FATAL_POOL(pool);
    const struct request *request = &ticket->request;
    const char *gres = pool_printf(
        &pool, "%d %s %s %" PRId64 " %" PRId64, ticket->kind, or_else(request->gres, ""),
        idset_format(&pool, &request->indexes), request->gpu_share, request->least_gpu_memory);
    const char *rest = pool_printf(&pool, "%d %" PRId64 " %d %" PRId64, request->cpus,
                                   request->memory, request->binding, request->time);

    return (struct waiter){lease_number(ticket->id), ticket->uid,
                           (hash_text(0, gres) << 16) | (hash_text(0, rest) & 0xffff), ticket->site,
                           ticket->asker};
}

bool waiters_are_alike(const struct waiter *a, const struct waiter *b, bool wholly)
{
    return a->uid == b->uid && (a->likeness ^ b->likeness) >> (wholly ? 0 : 16) == 0;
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
