/* Books leases: one queue, first come first served among the requests that compete. */
#pragma once

#include "launcher/broker/broker.h"
#include "launcher/broker/census.h"
#include "launcher/broker/holders.h"
#include "launcher/sched/allocate.h"

/* Takes LOCK_NODE and a census in which every grant reads. Returns the lock. */
int booking_begin(struct broker *broker, struct census *ret);

/* Writes the grant, as booked, and adds it to the census. fence_sync() makes it active. */
int booking_add(struct broker *broker, struct census *census, struct grant *grant);

/* The id of the next lease. */
int booking_next_id(struct broker *broker, const struct census *census, const char **ret);

/* Fails if the user, or the queue, may have no more requests. Pure. */
int queue_check_room(const struct census *census, uid_t uid, struct error *error);

/* Fails if the request could not be met even on an idle node. */
int ticket_demand(struct pool *pool, const struct ledger *ledger, const struct ticket *ticket,
                  struct demand *ret, struct error *error);

/*
 * Gives a lease to each ticket whose turn it is, drops those whose askers are dead, and leaves the
 * others in the census with their places. The ticket with the id `unsaved`, if any, stays off the
 * disk. Returns 1 if a process without a grant is in the way, as nothing announces its end.
 */
int queue_advance(struct broker *broker, struct census *census, const char *unsaved);

/* Whether a `run` or login lease has lost its asker and all of its processes. */
bool lease_is_abandoned(struct broker *broker, const struct grant *lease, pid_t *ret_witness);
