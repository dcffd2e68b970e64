/* The rows of submitted runs. A run waits, runs and ends, and each change names the state before.
 */
#pragma once

#include "launcher/db/db.h"
#include "launcher/records/outbox.h"
#include "launcher/state/runs.h"

/* Its state follows from its start and its end. It leaves a run with that id as it is. */
bool run_row_add(struct db *db, const struct run *run, bool is_local);
void run_row_remove(struct db *db, const char *id);

/* Returns whether there is one. The launch is left out unless it is asked for. */
bool run_row_get(struct db *db, const char *id, bool with_launch, struct run *ret);
/* These two return NULL if there is none. */
const char *run_with_token(struct db *db, uid_t uid, int64_t token);
const char *run_newest(struct db *db, uid_t uid, const char *user);

/* The bytes of the commands and environments of the user's waiting runs. */
int64_t runs_waiting_size(struct db *db, uid_t uid);

struct run_owner {
    uid_t uid;
    const char *user;
    bool is_local; /* /etc/passwd had the account */
};

/* Those who have waiting runs. */
size_t run_owners(struct db *db, struct run_owner **ret);
/* The ids of the waiting runs, sorted. `owner` is NULL for everyone's. */
struct strv runs_waiting(struct db *db, const struct run_owner *owner);

/* These return whether the run was waiting. Repeating a start in the same lease also succeeds. */
bool run_row_start(struct db *db, const struct grant *lease);
bool run_row_cancel(struct db *db, const char *id, const char *reason, int64_t at);
bool run_row_set_ticket(struct db *db, const struct ticket *ticket);

/* What the end of its lease does to a run. */
void run_row_take_end(struct db *db, const struct ended *ended);
/* Ends the runs that have begun and are not among the `leased`, as their ends were lost. */
void runs_close_lost(struct db *db, const struct strv *leased, int64_t last_alive);
