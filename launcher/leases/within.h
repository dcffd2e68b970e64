/*
 * Submitted runs that take turns in a reservation of their user's. The lease of such a run books
 * nothing, and only names its part of the reservation.
 */
#pragma once

#include "launcher/leases/round.h"
#include "launcher/state/waiters.h"

/* Fails unless the ticket names a reservation of its user's that has what it asks for. */
int within_check(struct view *view, const struct all_records *records, const struct ticket *ticket);

/* Gives a lease to each of these runs whose turn it is. */
int within_serve(struct round *round, const struct waiters *aside);

/* The GRES and CPUs of the reservation that the lease of a run in it names. */
struct grant within_part(struct pool *pool, struct grant reservation, const struct grant *lease);

/* What the run's service may use: its part of the reservation, under the ids of both. */
int within_grant(struct view *view, const struct grant *lease, struct grant *ret);
