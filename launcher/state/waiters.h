/* What the queue's order needs of each ticket, so that a long queue is served unread. Pure. */
#pragma once

#include "launcher/state/ticket.h"

struct waiter {
    int64_t number; /* of its id */
    uid_t uid;
    uint32_t likeness; /* a hash: of the GRES that it asks for, and in the lower half of the rest */
    uint32_t site;
    unsigned revision;
    struct process_id asker; /* none for a submitted run */
    int64_t slot, rank;
    int64_t array, within; /* numbers: of its array's first run, and of its reservation */
    int most_at_once;
    bool is_barred; /* it is held, or awaits other runs */
    bool yields;
};

struct waiters {
    struct waiter *at;
    size_t n;
};

struct waiter waiter_of(const struct ticket *ticket);

/* Whether they are one user's, and ask for the same; or, if not `wholly`, for the same GRES. */
bool waiters_are_alike(const struct waiter *a, const struct waiter *b, bool wholly);

uint32_t waiter_gres_hash(const struct waiter *waiter);

/* Among one user's: those that somebody waits at, as started; then by rank; then by number. */
int waiters_compare_own(const struct waiter *a, const struct waiter *b);

/* For waiters that are in the order of their numbers. NULL if it is not among them. */
struct waiter *waiters_find(const struct waiters *waiters, int64_t number);
