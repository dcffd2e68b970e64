/* Whose request is next. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/waiters.h"

/* turns/UID, for Queue=fair. */
struct past_use {
    int64_t used;       /* weight times milliseconds ... */
    int64_t at;         /* ... as of this monotonic time */
    int64_t last_start; /* when the user's first request was last served, by the date */
};

extern const struct row_type past_use_row;

const char *past_use_path(const struct view *view, uid_t uid);
/* Both give it as it has faded by now. */
struct past_use past_use_load(const struct view *view, uid_t uid);
struct past_use past_use_fade(struct past_use use);
/* Adds the lease's time so far. */
void past_use_add(struct past_use *use, const struct grant *lease);

/*
 * Puts the waiters, which come by number, in the order in which Queue= serves them, with the runs
 * that yield last. Returns the slot that each uses up if it starts.
 */
const int64_t *turns_order(const struct view *view, const struct all_records *records,
                           struct waiters *waiters);

/* Reads every ticket into the records, in that order and with its place. For reports. */
int tickets_load(const struct view *view, struct all_records *records, struct error *error);
