/* Brings the queue in line with the database, and tries again what was stalled. */
#pragma once

#include "launcher/state/view.h"

/*
 * Queues each waiting run that has no ticket, and drops each ticket that has no waiting run. Holds
 * the runs of accounts that have expired, and cancels those of deleted ones. Returns 1 if there
 * are more runs to queue than one call takes.
 */
int runs_mend(struct view *view);

/* Acts on the ends that the database has taken in: for the runs that waited, and for notices. */
int runs_follow_ends(struct view *view);
