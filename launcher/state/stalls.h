/*
 * Submitted runs that a fault keeps from starting. They keep their places, and the queue passes
 * them by. One record in stalls/ covers all the runs that would meet the same fault.
 */
#pragma once

#include "launcher/state/waiters.h"

#define STALL_OF_EVERYONE ((uid_t)-1)
#define NOT_STARTED "it could not be started"

/* With neither a site nor a number, it covers all of the user's runs. */
struct stall {
    uid_t uid;
    uint32_t site;
    int64_t number;
};

struct stalls {
    struct stall *at;
    size_t n;
};

struct stall_note {
    const char *reason;
};
extern const struct row_type stall_row;

/* Reads only the records' names. The result is sorted by user. */
struct stalls stalls_list(const struct store *store);
const char *stall_path(const struct store *store, const struct stall *stall);

/* A stall of this run alone, or of all its user's runs in the same directories. */
struct stall stall_for(const struct waiter *waiter, bool whole_site);
/* The widest stall that covers the waiter, or NULL. */
const struct stall *stalls_find(const struct stalls *stalls, const struct waiter *waiter);

/* A reason can name a user's directory, so others get only general words. */
const char *stall_reason(const struct store *store, const struct stall *stall);
/* Has the ticket say that it waits for its stall, if it has one. Returns whether it does. */
bool stalls_explain(const struct store *store, const struct stalls *stalls, struct ticket *ticket);
