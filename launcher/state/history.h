/* Past and present grants: the rows of the History method. Pure. */
#pragma once

#include "launcher/state/sightings.h"

#define HISTORY_LIMIT 5000

enum history_state { HISTORY_LIVE, HISTORY_ENDED, HISTORY_REBOOTED, HISTORY_UNKNOWN };

extern const char *const history_state_names[];

struct history_entry {
    const char *id, *name, *user;
    uid_t uid;
    const char *gres;
    struct idset gpus;
    int64_t start, end; /* no end while it is live or unknown */
    enum history_state state;
    const char *reason;
    const char *status; /* the exit status of a submitted run, in digits; or NULL */
};

struct history {
    int64_t since, until;
    int64_t journal_start;
    int left_out;                  /* the oldest, beyond HISTORY_LIMIT */
    struct history_entry *entries; /* by their start */
    size_t n_entries;
};

/* Adds the spans in the history's period. `user` may be NULL, and `gpus` empty, for all. */
void history_select(struct pool *pool, struct spans spans, const char *user,
                    const struct idset *gpus, struct history *history);

void history_write(struct text *body, const struct history *history);
int history_read(const struct record *record, struct history *ret, struct error *error);
