/* What only the programs do with sets of ids and lists of strings. */
#pragma once

#include "pam_gres/base/idset.h"
#include "pam_gres/base/text.h"

void idset_remove(struct idset *set, int id);
bool idset_overlap(const struct idset *a, const struct idset *b);

/* Appends the items of `list` that `except` lacks. */
int strv_add_except(struct pool *pool, struct strv *to, const struct strv *list,
                    const struct strv *except);
/* strv_has() for a list that strv_sort() has sorted. */
bool strv_sorted_has(const struct strv *list, const char *text);
