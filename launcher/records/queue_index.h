/*
 * Writes the queue: the tickets, and an index from which the waiters are listed in one read. All
 * of this needs LOCK_NODE.
 */
#pragma once

#include "launcher/state/waiters.h"

/* By number, in an array with room for one more. A waiter whose ticket is gone can be among them.
 */
int waiters_list(const struct store *store, struct waiters *ret, struct error *error);
/* It needs no lock, and can be false for a moment after the last waiter has left. */
bool queue_is_empty(const struct store *store);

/* Adds the request, or replaces the one with its id. */
int waiter_add(const struct store *store, const struct ticket *ticket, struct error *error);
/* Adds a new run, and the rest of its array if it has one. */
int waiters_add_array(const struct store *store, const struct ticket *first, struct error *error);
void waiter_remove(const struct store *store, int64_t number);

/*
 * A waiter whose ticket is gone, damaged or out of date is removed. A waiting `gres` then sends its
 * request again, and gresd rewrites a submitted run's ticket.
 */
bool waiter_load(const struct store *store, const struct waiter *waiter, struct ticket *ret);

/* For a change that leaves the request as it is. */
int ticket_save(const struct store *store, const struct ticket *ticket, struct error *error);
