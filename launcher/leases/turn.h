/* One request's turn in the queue: it gets its lease, has runs give way to it, or waits. */
#pragma once

#include "launcher/leases/holds.h"
#include "launcher/leases/round.h"

/* What the turns of one walk down the queue share. */
struct walk {
    struct round round;
    struct holds holds;
    struct grant *awaited; /* the leases that will begin once runs have given way */
    size_t n_awaited;
};

enum turn_outcome {
    TURN_WAITS,
    TURN_LACKS_GRES, /* so another time, memory or count of CPUs would not help */
    TURN_AWAITS_YIELD,
    TURN_GRANTED,
};

/* Fails if the request could not be met even on an idle node. */
int ticket_demand(const struct view *view, const struct ledger *ledger, const struct ticket *ticket,
                  struct demand *ret, struct error *error);

/*
 * Returns the outcome. Unless that is TURN_GRANTED, the ticket says what it waits for.
 * `out_of_turn` says that an earlier request of its user still waits.
 */
int turn_take(struct walk *walk, struct ticket *ticket, bool out_of_turn);

/* For a run that is being submitted: how the calendar will keep it waiting, in `pool`; or NULL. */
const char *turn_foresee(struct round *round, struct ticket ticket, struct pool *pool);
