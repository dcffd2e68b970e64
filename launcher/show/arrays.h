/* The arrays that have a run in the queue or under way, with their counts. Pure. */
#pragma once

#include "launcher/state/all_records.h"
#include "launcher/state/own_runs.h"

struct array {
    const char *name, *user;
    uid_t uid;
    const struct ticket *next; /* its first in the queue, or NULL */
    int counts[RUN_CANCELLED + 1];
    bool knows_ends; /* else the counts from RUN_SUCCEEDED on say nothing */
    struct id_ranges ended[ENDED_STATES];
};

struct arrays {
    struct array *at;
    size_t n;
};

/* `own` is the later look: a run that the records still have counts as they have it. */
struct arrays arrays_list(struct pool *pool, const struct all_records *records,
                          const struct own_runs *own);
/* NULL if none has the name, which may be NULL. */
struct array *arrays_find(const struct arrays *arrays, const char *name);

/* "2 running, 5 waiting, 1 failed". */
const char *array_describe(struct pool *pool, const struct array *array);
