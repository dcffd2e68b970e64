#include "launcher/state/own_order.h"

#include <stdlib.h>

#include "launcher/util/fatal_pool.h"

int standings_compare_arrival(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;
    int order = compare_numbers(a->position, b->position);

    return order ? order : compare_numbers((int64_t)a->own_place, (int64_t)b->own_place);
}

static int compare_own(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;

    return waiters_compare_own(a->waiter, b->waiter);
}

static int compare_gres(const struct standing *a, const struct standing *b)
{
    return compare_numbers(waiter_gres_hash(a->waiter), waiter_gres_hash(b->waiter));
}

static int compare_gres_then_own(const void *a, const void *b)
{
    return compare_gres(a, b) ? compare_gres(a, b) : compare_own(a, b);
}

static int compare_gres_then_slot(const void *a, const void *b)
{
    return compare_gres(a, b) ? compare_gres(a, b) : standings_compare_arrival(a, b);
}

static void order_user(struct pool *pool, struct standing *own, size_t count)
{
    int64_t *slots = pool_alloc(pool, count, sizeof(*slots)), position = 0;

    qsort(own, count, sizeof(*own), compare_gres_then_slot);
    for (size_t i = 0; i < count; i++)
        slots[i] = own[i].turn;
    qsort(own, count, sizeof(*own), compare_gres_then_own);
    for (size_t i = 0; i < count; i++)
        own[i].turn = slots[i];
    qsort(own, count, sizeof(*own), compare_own);
    for (size_t i = 0; i < count; i++) {
        own[i].position = position = max_of(position, own[i].turn);
        own[i].own_place = i;
    }
}

static bool may_be_out_of_order(const struct waiter *waiter)
{
    return waiter->asker.pid || waiter->rank || waiter->slot != waiter->number;
}

/* A long queue is sorted only if a user's order can differ from that of the numbers. */
struct standing *standings_by_arrival(struct pool *pool, const struct waiters *waiters)
{
    struct standing *all = pool_alloc(pool, waiters->n, sizeof(*all)),
                    *own = pool_alloc(pool, waiters->n, sizeof(*own));
    size_t *places = pool_alloc(pool, waiters->n, sizeof(*places));
    bool *is_done = pool_alloc(pool, waiters->n, sizeof(*is_done)), is_sorted = true;

    EACH (waiter, waiters->at, waiters->n)
        all[waiter - waiters->at] = (struct standing){waiter, waiter->slot, waiter->slot, 0, 0, 0};
    EACH (waiter, waiters->at, waiters->n) {
        size_t count = 0;
        if (is_done[waiter - waiters->at] || !may_be_out_of_order(waiter))
            continue;
        for (size_t i = 0; i < waiters->n; i++) {
            if (waiters->at[i].uid != waiter->uid)
                continue;
            is_done[i] = true;
            places[count] = i;
            own[count++] = all[i];
        }
        order_user(pool, own, count);
        while (count-- > 0)
            all[places[count]] = own[count];
    }
    for (size_t i = 1; i < waiters->n; i++)
        is_sorted &= standings_compare_arrival(&all[i - 1], &all[i]) <= 0;
    if (!is_sorted)
        qsort(all, waiters->n, sizeof(*all), standings_compare_arrival);
    return all;
}
