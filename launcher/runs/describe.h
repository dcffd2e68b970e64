/* Submitted runs as they stand now, which the database may not know yet. */
#pragma once

#include "launcher/db/run_lists.h"

struct run_question {
    struct run_owner asker; /* root may name anyone's */
    const char *list;       /* of ids and ranges; else the newest run ... */
    bool all_open;          /* ... or those of runs_open() */
    int recent;             /* ... or of runs_recent() */
    int64_t past;           /* only those with a higher number */
};

/* In the order of their numbers. Returns 1 if there are more than one reply should take. */
int runs_describe(struct view *view, const struct run_question *question, struct runs *ret);
