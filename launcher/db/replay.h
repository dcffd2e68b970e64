/*
 * Takes from the journal what the database has missed: all history for a new one, the last moments
 * before a power cut, and what has happened since a backup that was restored.
 */
#pragma once

#include "launcher/db/db.h"
#include "launcher/state/history.h"

/* One of root's entries. */
struct logged {
    const char *event, *cause, *boot;
    int64_t time;
    struct history_entry entry;
};

/* `since` is 0 for a new database. A journal that does not read is logged, and is no failure. */
void journal_replay(struct db *db, int64_t since);

/* Its steps: each entry in turn, and then the grants whose end never came. */
void replay_begin(struct db *db);
void replay_entry(struct db *db, const struct logged *logged);
void replay_finish(struct db *db, int64_t (*end_of_boot)(void *data, const char *boot), void *data);
