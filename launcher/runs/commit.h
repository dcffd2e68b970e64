/* Commits changes to runs with all that follows from them, and has the tickets follow. */
#pragma once

#include "launcher/db/run_lists.h"

/* Tells gresd that a notice is due. */
#define NOTICES_MARKER "notices"

struct cancelled_run {
    struct ticket ticket;
    const char *reason;
};

/* What one transaction has done to runs that waited. */
struct changes {
    struct cancelled_run *cancelled;
    size_t n_cancelled;
    struct ticket *revised;
    size_t n_revised;
    struct strv leased; /* after the commit: those of the revised that had their lease by then */
};

/* Both return whether the run was waiting. */
bool changes_cancel(struct db *db, struct changes *changes, const struct ticket *ticket,
                    const char *reason);
bool changes_revise(struct db *db, struct changes *changes, struct ticket ticket);

/*
 * First frees or cancels the runs that waited for one that has ended, or in a reservation that
 * has. After a success the changes hold, even if /run has no room for a ticket.
 */
int changes_commit(struct db *db, struct changes *changes);

/* The same for a transaction that has changed no run itself. */
int runs_commit(struct db *db);

/* "L5 has failed". */
const char *run_tell_outcome(struct pool *pool, const struct run *run);
