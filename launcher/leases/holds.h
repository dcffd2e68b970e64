/* What the requests that are short keep from later ones, in one walk down the queue. Pure. */
#pragma once

#include "launcher/allocate/allocate.h"

struct hold {
    const char *id, *user;
    uid_t uid;
    bool only_from_own_user; /* it waits for its own user's leases, and must not block everyone */
    struct demand demand;
    enum shortage shortage;
    int64_t not_before; /* a lease that is over by then cannot delay it */
    struct ledger kept; /* an empty one, less what it keeps */
};

struct holds {
    struct hold *at;
    size_t n;
};

/* The hold comes with an empty ledger. */
void holds_add(struct pool *pool, struct holds *holds, struct hold hold);

/* Takes from the ledger all that is kept from this user. */
void holds_await(const struct holds *holds, uid_t uid, struct ledger *ledger);

/* A request that fits the ledger as it is. */
struct bid {
    uid_t uid;
    const struct demand *demand;
    int64_t over_by; /* if its lease began now; INT64_MAX without a limit */
    struct allocation allocation;
    struct ledger ledger; /* less what is kept from it */
    enum shortage shortage;
    const char *passed; /* a request that it goes ahead of, as it ends in time */
};

/* Moves the allocation clear of the holds. Returns the one that it has to wait for, or NULL. */
const struct hold *holds_weigh(struct pool *pool, const struct holds *holds, struct ledger ledger,
                               struct bid *bid);
