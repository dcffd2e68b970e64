/* Past and present grants: the rows of the History method. Pure. */
#pragma once

#include "launcher/state/view.h"

#define HISTORY_LIMIT 5000
#define LISTED_LIMIT 1000 /* bytes of a command in a list */
#define NODE_WENT_DOWN "the node went down"

enum history_state { HISTORY_LIVE, HISTORY_ENDED, HISTORY_REBOOTED, HISTORY_UNKNOWN };

extern const char *const history_state_names[];

struct history_entry {
    const char *id, *name, *user;
    uid_t uid;
    const char *gres;
    struct idset gpus;
    const char *usage;  /* as GRES_USAGE; it is not sent */
    int64_t start, end; /* no end while it is live or unknown */
    enum history_state state;
    const char *reason;
    const char *status;  /* the exit status of a submitted run, in digits; or NULL */
    const char *command; /* for its user and root alone; or NULL */

    /* For the report; these are not sent */
    bool yields, has_load;
    int load; /* the mean of its GPUs, in percent */
};

struct history {
    int64_t since, until;
    int64_t begins;                /* what ended before this is not on record */
    int left_out;                  /* the oldest, beyond HISTORY_LIMIT */
    struct history_entry *entries; /* by their start */
    size_t n_entries;
};

/* Whether its user has had the use of it. */
bool grant_has_history(const struct grant *grant);
/* `end` is 0 for a live grant. */
struct history_entry history_entry_of(struct pool *pool, const struct grant *grant, int64_t end);

/* Whether it is what run_went_wrong() means, provided that it is a submitted run's. */
bool history_entry_went_wrong(const struct history_entry *entry);

/* The text, which may be NULL; or if it is over `limit` bytes, its start and "...". */
const char *shortened(struct pool *pool, const char *text, size_t limit);

/* A grant of under a second is in the period, but not one that only touches it. */
bool history_entry_is_in(const struct history_entry *entry, int64_t since, int64_t until,
                         int64_t now);
/* The indexes in an entry's `gres`, such as "gpu 2 (tesla), 3 shard of gpu 0 (a100)". */
struct idset history_gpus(const char *list);

/* Sorts the entries, and keeps the newest. */
void history_trim(struct history *history);

void history_write(struct text *body, const struct history *history);
int history_read(const struct record *record, struct history *ret, struct error *error);
