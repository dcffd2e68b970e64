/* Brings into the database what has happened under /run. Repeating it changes nothing. */
#pragma once

#include "launcher/db/db.h"
#include "launcher/records/outbox.h"
#include "launcher/state/all_records.h"

/*
 * Takes in the outbox, the live grants, past use and the export. `ret` is the outbox as it was
 * read, which may be removed after the commit.
 */
void catch_up(struct db *db, struct outbox *ret);

void catch_up_with_end(struct db *db, const struct ended *ended);

/* For a lease that is about to have its first line in the history. */
void live_row_add(struct db *db, const struct grant *grant);

/* After a boot: gives /run the past use that the database has. */
void past_use_restore(struct db *db);
/* Stores the user's past use, with that of the live leases. */
void past_use_keep(struct db *db, const struct all_records *records, uid_t uid);
