/* Finds submitted runs. Each list has their numbers in order. */
#pragma once

#include "launcher/db/run_rows.h"
#include "launcher/state/id_ranges.h"
#include "launcher/state/waiters.h"

/* A uid's earlier owner is told from the present one by name. */
struct run_owner {
    uid_t uid;
    const char *user;
    bool is_local; /* /etc/passwd had the account */
};

/* Those who have waiting runs. */
size_t run_owners(struct db *db, struct run_owner **ret);
/* The ids of the waiting runs, sorted. `owner` is NULL for everyone's. */
struct strv runs_waiting(struct db *db, const struct run_owner *owner);
/* The ids of the waiting runs whose waiter is missing or of another revision. */
struct strv runs_not_queued(struct db *db, const struct waiters *waiters,
                            const struct strv *tickets);
/* The bytes that the user's waiting runs take, or the ended ones that can be retried. */
int64_t runs_size(struct db *db, uid_t uid, bool of_ended);

/* The ids of the runs that one call has made, as a list; or NULL. */
const char *runs_with_token(struct db *db, uid_t uid, int64_t token);
struct numbers runs_waiting_in(struct db *db, struct id_range range);

/*
 * The runs that a list of ids and ranges names, up to the number `last`. `owner` is NULL for
 * anyone's. It fails if a word names none.
 */
int runs_named(struct db *db, const struct run_owner *owner, const char *list, int64_t last,
               struct numbers *ret);
/* By when their first tries were submitted, so that each follows the runs that it waited for. */
void runs_sort_by_origin(struct db *db, struct numbers *numbers);
struct numbers runs_newest(struct db *db, const struct run_owner *owner);
/* Those that wait or run, and the others of their batches. */
struct numbers runs_open(struct db *db, const struct run_owner *owner);
/* Up to `most` each: of those that run, the oldest that wait, and the last to have ended. */
struct numbers runs_recent(struct db *db, const struct run_owner *owner, int most);
/* Those that have ended since then, and have not been retried. */
struct numbers runs_not_retried(struct db *db, const struct run_owner *owner, int64_t since);
