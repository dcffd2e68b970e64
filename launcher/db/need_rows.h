/* What the runs of a batch wait for: other runs, and their reservation. */
#pragma once

#include "launcher/db/db.h"
#include "launcher/state/id_ranges.h"

struct need {
    struct id_range batch;
    int64_t run;
    bool must_succeed;
};

void need_row_add(struct db *db, struct need need);
/* How many the user's waiting runs have. */
int64_t needs_count(struct db *db, uid_t uid);

bool needs_are_due(struct db *db);
/* Removes one whose run has ended. `ret_was_last` is about its batch. False if there is none. */
bool need_row_take_due(struct db *db, struct need *ret, bool *ret_was_last);
void needs_drop(struct db *db, int64_t batch);

/* The waiting runs whose reservation is over. */
struct numbers runs_without_reservation(struct db *db);
