/* GPU time by user and type: the rows of the Report method, and the sums behind them. */
#pragma once

#include "launcher/state/history.h"

struct total {
    const char *user, *type;
    int grants;
    int64_t milliseconds;
    int64_t estimated; /* the part of them from grants that a reboot cut off */
};

struct report {
    int64_t since, until;
    int64_t begins;       /* as in struct history */
    int unknown;          /* grants that are over, with nothing to tell when */
    struct total *totals; /* by user, then type */
    size_t n_totals;
};

/* Adds the part of a grant that lies in the report's period. It keeps nothing of the entry. Pure.
 */
void report_add(struct pool *pool, struct report *report, const struct history_entry *entry);
/* Sorts the totals. */
void report_finish(struct report *report);

void report_write(struct text *body, const struct report *report);
int report_read(const struct record *record, struct report *ret, struct error *error);
