/* The one place that knows what earlier releases stored. Every step can be cut off and repeated. */
#pragma once

#include "launcher/db/db.h"
#include "launcher/state/lasting.h"

/* Mends the records under /run that an earlier release has left without a newer key. */
void migrate_run_directory(struct view *view);

/* Reads the files of drains, kept fences, reservations and the counter. */
int migrate_read_lasting(struct view *view, struct lasting *ret);

/* Adds the runs' files and past use to the database. */
void migrate_runs(struct db *db);

/* Once the export and the database are on the disk. Files that do not read stay. */
void migrate_remove_files(struct view *view);
