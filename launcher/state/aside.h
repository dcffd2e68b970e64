/* Submitted runs that are not in line for the node's GRES, and so hold none back. Pure. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/waiters.h"

/*
 * Takes them out of the waiters, which come by number and have no lease. Those that are over
 * their array's limit become barred. The others that are not barred wait within a reservation.
 */
struct waiters waiters_set_aside(struct pool *pool, const struct all_records *records,
                                 struct waiters *waiters);

/* What a run that is set aside waits for. In a reservation, its ticket has any fault. */
const char *aside_cause(struct pool *pool, const struct ticket *ticket, bool is_barred);
