/* The rows of submitted runs. A run waits, runs and ends, and each change names the state before.
 */
#pragma once

#include "launcher/db/db.h"
#include "launcher/records/outbox.h"
#include "launcher/state/runs.h"
#include "launcher/state/submission.h"

/*
 * A run like the model for each task, with ids from the model's on. Their state follows from the
 * model's start and end. It returns false at an id that is taken, and leaves that run as it is.
 */
bool run_rows_add(struct db *db, const struct run *model, struct tasks tasks, bool is_local);
bool run_row_add(struct db *db, const struct run *run, bool is_local);
/* Takes back all that one call has added. */
void run_rows_remove(struct db *db, uid_t uid, int64_t token);

/* Returns whether there is one. The launch is left out unless it is asked for. */
bool run_row_get(struct db *db, const char *id, bool with_launch, struct run *ret);

/* These return whether the run was waiting. Repeating a start in the same lease also succeeds. */
bool run_row_start(struct db *db, const struct grant *lease);
bool run_row_cancel(struct db *db, const char *id, const char *reason, int64_t at);
/* It also raises the ticket's revision. */
bool run_row_set_ticket(struct db *db, struct ticket *ticket);

int run_row_restarts(struct db *db, const char *id);
/* Lets the run wait again, if it runs in the lease with this Recorded=, or else since `start`. */
void run_row_give_way(struct db *db, const char *id, int64_t recorded, int64_t start);

/* What the end of its lease does to a run. */
void run_row_take_end(struct db *db, const struct ended *ended);
/* Ends the runs that have begun and are not among the `leased`, as their ends were lost. */
void runs_close_lost(struct db *db, const struct strv *leased, int64_t last_alive);
