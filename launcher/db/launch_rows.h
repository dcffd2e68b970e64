/* What is left to do with the launch of a run that has ended: its notice, and its expiry. */
#pragma once

#include "launcher/db/db.h"

/* The first notice that is due for each of a user's services for notices. */
struct numbers notices_due(struct db *db);
/* Only one token can take a notice, but it may do so again. */
bool notice_row_take(struct db *db, int64_t number, int64_t token);
void notices_drop(struct db *db, uid_t uid, const char *user);

/* Erases some of the launches that are too old, or over their user's room. */
void launches_expire(struct db *db, int64_t now);
