/* The tables. Their SQL stays within SQLite 3.34, which Enterprise Linux 9 has. */
#pragma once

#include "launcher/db/db.h"

void schema_create(struct db *db);
