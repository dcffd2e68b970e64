/*
 * The queue, from one listing of its directory. Beside each ticket is an empty file whose name has
 * what the order depends on, so that a long queue is served without reading it.
 */
#pragma once

#include "launcher/state/ticket.h"

struct waiter {
    int64_t number; /* of its id */
    uid_t uid;
    uint32_t likeness; /* a hash: of the GRES that it asks for, and in the lower half of the rest */
    struct process_id asker;
};

struct waiters {
    struct waiter *at;
    size_t n;
};

struct waiter waiter_of(const struct ticket *ticket);

/* Whether they are one user's, and ask for the same; or, if not `wholly`, for the same GRES. */
bool waiters_are_alike(const struct waiter *a, const struct waiter *b, bool wholly);

/* By number. For root, under LOCK_NODE: it mends what a crash or an older version has left. */
int waiters_list(const struct store *store, struct waiters *ret, struct error *error);
bool queue_is_empty(const struct store *store);

int waiter_add(const struct store *store, const struct ticket *ticket, struct error *error);
int waiter_replace(const struct store *store, const struct waiter *before,
                   const struct ticket *ticket, struct error *error);
void waiter_remove(const struct store *store, const struct waiter *waiter);
