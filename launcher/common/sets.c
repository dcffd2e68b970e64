#include "launcher/common/sets.h"

#include <stdlib.h>

void idset_remove(struct idset *set, int id)
{
    if (idset_has(set, id))
        set->words[id / 64] &= ~(UINT64_C(1) << (id % 64));
}

bool idset_overlap(const struct idset *a, const struct idset *b)
{
    for (size_t i = 0; i < ARRAY_SIZE(a->words); i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}

int strv_add_except(struct pool *pool, struct strv *to, const struct strv *list,
                    const struct strv *except)
{
    EACH_STRING (item, *list)
        if (!strv_has(except, *item) && strv_add_new(pool, to, *item) < 0)
            return -ENOMEM;
    return 0;
}

bool strv_sorted_has(const struct strv *list, const char *text)
{
    return list->n && bsearch(&text, list->at, list->n, sizeof(list->at[0]), compare_naturally);
}
