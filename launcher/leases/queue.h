/* Books leases, in the order of turns.h among the requests that compete. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/state/all_records.h"
#include "launcher/state/waiters.h"

/* Fails if the request could not be met even on an idle node. */
int ticket_demand(const struct view *view, const struct ledger *ledger, const struct ticket *ticket,
                  struct demand *ret, struct error *error);

/* Asks who uses the GPUs, if `coming` wants one or anything waits. Call it before LOCK_NODE. */
void queue_ask_drivers(struct view *view, const struct request *coming);

/* Takes a request whose asker has died out of the queue. */
void queue_drop(struct view *view, const struct waiter *waiter);

/*
 * Gives a lease to each waiter whose turn it is. `own`, unless NULL, is the caller's ticket: it is
 * among the waiters, need not be on the disk, and gets its place and cause without being saved.
 * `ret_look_again`, unless NULL, says that no event will tell when a waiter's obstacle is gone.
 */
int queue_advance(struct view *view, struct all_records *records, struct waiters waiters,
                  struct ticket *own, bool *ret_look_again);
