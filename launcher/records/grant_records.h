/* How root writes a grant's record. */
#pragma once

#include "launcher/state/ticket.h"
#include "launcher/state/view.h"

/*
 * Takes LOCK_USER and reads the grant again, to change it. Returns the lock, or -ESTALE if the
 * grant has ended or is ending.
 */
int grant_lock(struct view *view, struct grant *grant);

/* Writes the record, and copy.ID, from which a damaged one is recovered. Needs LOCK_USER. */
int grant_save(struct view *view, const struct grant *grant);

/* Writes a new grant's record and its journal entry. */
int grant_publish(struct view *view, const struct grant *grant);

/* For a lease that nobody waited for, and that nobody may remember to release. */
#define UNASKED_IDLE_TIME 3600

/* Starts a lease's time now, on a clock that setting the date does not move. 0 is no limit. */
void lease_start_clock(struct grant *lease, int64_t seconds);
/* A lease that begins now, and has no GRES or CPUs yet. */
struct grant lease_of_ticket(const struct ticket *ticket);
