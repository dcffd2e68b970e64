/* GPU time by user and type: the rows of the Report method, and the sums behind them. */
#pragma once

#include "launcher/state/history.h"

struct total {
    const char *user, *type; /* NULL where the report sums over them */
    int grants;
    int64_t milliseconds;
    /* Parts of those */
    int64_t estimated; /* of grants that a reboot cut off */
    int64_t yielding;  /* of runs that yield */
    int64_t measured;  /* of grants whose load is known */
    int64_t used;      /* the last, times that load */
};

struct report {
    int64_t since, until;
    bool sums_users, sums_types;
    int64_t begins;       /* as in struct history */
    int unknown;          /* grants that are over, with nothing to tell when */
    struct total *totals; /* by user, then type */
    size_t n_totals;
};

/* Adds the part of a grant that lies in the report's period. It keeps nothing of the entry. Pure.
 */
void report_add(struct pool *pool, struct report *report, const struct history_entry *entry);
/* The row for them, which is added if there is none. That moves the others. */
struct total *report_row_of(struct pool *pool, struct report *report, const char *user,
                            const char *type);
void total_add(struct total *sum, const struct total *part);
/* Sorts the totals. */
void report_finish(struct report *report);

void report_write(struct text *body, const struct report *report);
int report_read(const struct record *record, struct report *ret, struct error *error);
