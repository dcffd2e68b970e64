/* Opens the database so that it is current: created, migrated, and caught up with /run. */
#pragma once

#include "launcher/db/db.h"
#include "launcher/records/disk_lock.h"

/* Begins a transaction that has already taken in the outbox. */
int store_begin(struct view *view, int64_t patience_usec, struct db *ret);
int store_commit(struct db *db);

/* For reading. What the outbox has may be missing, so read that first. */
int store_read(struct view *view, struct db *ret);

/* Writes the export if it is missing or damaged: from the database, or from an earlier release's
 * files. */
int store_mend_export(struct view *view);

/* Updates the export and the database, and empties the outbox. `must_write` tries the disk even if
 * nothing is new. */
int store_keep(struct view *view, bool must_write);

/* For gres check: writes to the database, and if `thorough` also reads all of it. */
int store_try(struct view *view, bool thorough);
