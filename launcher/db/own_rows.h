/* What `gres status` needs of the rows of submitted runs. */
#pragma once

#include "launcher/db/history_rows.h"
#include "launcher/records/outbox.h"
#include "launcher/state/all_records.h"
#include "launcher/state/own_runs.h"

/*
 * The commands of the submitted runs that wait or have a lease, and the ends in their arrays. Read
 * the records, and then the outbox, before the database. Of the waiting runs of arrays, only
 * those in `wanted` get their commands; with no range in it, all do.
 */
int own_runs_select(struct db *db, const struct history_filter *whose,
                    const struct all_records *records, const struct outbox *outbox,
                    const struct id_ranges *wanted, struct own_runs *ret);
