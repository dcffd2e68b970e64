/* Lists of leases' ids and ranges of them, such as L3,L5-L9. Pure. */
#pragma once

#include "pam_gres/base/text.h"

#define ID_LIST_LIMIT 7000 /* bytes; such a list still fits a call */

struct id_range {
    int64_t first, last;
};

struct id_ranges {
    struct id_range *at;
    size_t n;
};

/* L5, L5-L9 or L5-9. For any other word, and for NULL, `first` is 0. */
struct id_range id_range_of(const char *word);
/* "L5-L9", or "L5". */
const char *id_range_format(struct pool *pool, struct id_range range);
bool id_range_has(struct id_range range, int64_t number);

/* Of a comma list, which may be NULL. It leaves out the other words. */
struct id_ranges id_ranges_of(struct pool *pool, const char *list);
/* The first range that has the number, or NULL. */
const struct id_range *id_ranges_find(const struct id_ranges *ranges, int64_t number);
/* Extends the last range if the number follows it. */
void id_ranges_add(struct pool *pool, struct id_ranges *ranges, int64_t number);
/* NULL if there are none. */
const char *id_ranges_format(struct pool *pool, const struct id_ranges *ranges);
