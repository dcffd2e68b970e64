/* The database's copy of the export. */
#pragma once

#include "launcher/db/db.h"
#include "launcher/state/lasting.h"

/* It writes only after a change. */
void export_rows_set(struct db *db, const struct lasting *lasting);
struct lasting export_rows_get(struct db *db);
