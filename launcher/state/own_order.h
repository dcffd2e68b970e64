/*
 * The order of one user's requests. Each request brings a slot, which is a turn in the order of
 * arrival. A user's requests for the same GRES pool their slots, so reordering them passes nobody.
 * Pure.
 */
#pragma once

#include "launcher/state/waiters.h"

struct standing {
    const struct waiter *waiter;
    int64_t turn;       /* the slot that it uses up if it starts */
    int64_t position;   /* that, or the later one of a request which its user has put first */
    size_t own_place;   /* among its user's requests of the same position */
    int64_t held, used; /* for Queue=fair */
};

/* For waiters by number. Gives their standings in the order of arrival. */
struct standing *standings_by_arrival(struct pool *pool, const struct waiters *waiters);

int standings_compare_arrival(const void *left, const void *right);
