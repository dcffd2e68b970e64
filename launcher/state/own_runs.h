/* What only its user and root learn of the work that waits or runs: the rows of OwnRuns. Pure. */
#pragma once

#include "launcher/state/id_ranges.h"
#include "launcher/state/runs.h"

#define ENDED_STATES (RUN_CANCELLED - RUN_SUCCEEDED + 1)

/* The command of the leases with these numbers. */
struct own_command {
    int64_t first, last;
    const char *text;
};

struct array_ends {
    const char *name;
    const char *ids[ENDED_STATES]; /* for each state from RUN_SUCCEEDED on: ranges, or NULL */
};

struct own_runs {
    struct own_command *commands; /* none overlap */
    size_t n_commands;
    struct array_ends *arrays;
    size_t n_arrays;
};

/* Copies the text, unless the lease follows one with the same. Returns the bytes that it copied. */
size_t own_runs_add_command(struct pool *pool, struct own_runs *runs, int64_t number,
                            const char *text);

/* These two return NULL if it has none. The first needs own_runs_sort(). */
const char *own_runs_command(const struct own_runs *runs, const char *id);
const struct array_ends *own_runs_array(const struct own_runs *runs, const char *name);

void own_runs_sort(struct own_runs *runs);

void own_runs_write(struct text *body, const struct own_runs *runs);
int own_runs_read(const struct record *record, struct own_runs *ret, struct error *error);
