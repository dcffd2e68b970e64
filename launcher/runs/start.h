/*
 * From a run's lease to its command's exit. Until run_begin() has succeeded, the run still waits
 * and has its ticket, so any fault costs it only the lease.
 */
#pragma once

#include "launcher/state/runs.h"
#include "pam_gres/grant/protocol.h"

/* Has systemd start the supervisor of a lease that has none. */
int run_launch(struct view *view, struct grant *lease);

/* Gives the supervisor its run, with the command. `lease` is NULL for a trial. */
int run_fetch(struct view *view, const char *id, struct grant *lease, struct process_id supervisor,
              struct run *ret);

/* Once this has succeeded, no crash can start the command again. It may be repeated. */
int run_begin(struct view *view, struct grant *lease);

/* Records the command's exit status, and ends the lease. */
int run_finish(struct view *view, struct grant *lease, int status, int64_t peak_memory,
               const char *reason);

/* The supervisor has not started the command. Stalls the run, and ends the lease. */
int run_fail(struct view *view, struct grant *lease, enum run_fault fault, const char *reason);
/* The outcome of a trial: lifts the run's stall, or replaces it. */
int run_tried(struct view *view, const char *id, enum run_fault fault, const char *reason);
