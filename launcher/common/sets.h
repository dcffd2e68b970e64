/* What only the programs do with sets of ids and lists of strings. */
#pragma once

#include "pam_gres/base/idset.h"
#include "pam_gres/base/text.h"

/* -1, 0 or 1, as qsort() wants it. */
static inline int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

void idset_remove(struct idset *set, int id);
bool idset_overlap(const struct idset *a, const struct idset *b);

/* Appends the items of `list` that `except` lacks. */
int strv_add_except(struct pool *pool, struct strv *to, const struct strv *list,
                    const struct strv *except);
/* strv_has() for a list that strv_sort() has sorted. */
bool strv_sorted_has(const struct strv *list, const char *text);
