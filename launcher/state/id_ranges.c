#include "launcher/state/id_ranges.h"

#include <inttypes.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

struct id_range id_range_of(const char *word)
{
    const char *cursor = after_prefix(or_else(word, ""), "L");
    struct id_range range;

    if (!cursor || !scan_number(&cursor, &range.first) || !range.first)
        return (struct id_range){0};
    range.last = range.first;
    if (*cursor == '-') {
        cursor += 1 + (cursor[1] == 'L');
        if (!scan_number(&cursor, &range.last))
            return (struct id_range){0};
    }
    return *cursor || range.last < range.first || range.last > INT64_MAX / 2 ? (struct id_range){0}
                                                                             : range;
}

const char *id_range_format(struct pool *pool, struct id_range range)
{
    return range.first == range.last
               ? pool_printf(pool, "L%" PRId64, range.first)
               : pool_printf(pool, "L%" PRId64 "-L%" PRId64, range.first, range.last);
}

bool id_range_has(struct id_range range, int64_t number)
{
    return range.first && number >= range.first && number <= range.last;
}

struct id_ranges id_ranges_of(struct pool *pool, const char *list)
{
    struct strv words = split(pool, list, ",");
    struct id_ranges ranges = {0};

    EACH_STRING (word, words)
        if (id_range_of(*word).first)
            *PUSH(pool, ranges.at, ranges.n) = id_range_of(*word);
    return ranges;
}

const struct id_range *id_ranges_find(const struct id_ranges *ranges, int64_t number)
{
    EACH (range, ranges->at, ranges->n)
        if (id_range_has(*range, number))
            return range;
    return NULL;
}

void id_ranges_add(struct pool *pool, struct id_ranges *ranges, int64_t number)
{
    if (ranges->n && ranges->at[ranges->n - 1].last + 1 == number)
        ranges->at[ranges->n - 1].last = number;
    else
        *PUSH(pool, ranges->at, ranges->n) = (struct id_range){number, number};
}

const char *id_ranges_format(struct pool *pool, const struct id_ranges *ranges)
{
    struct text list = {.pool = pool};

    EACH (range, ranges->at, ranges->n) {
        text_separate(&list, ",");
        text_add(&list, "%s", id_range_format(pool, *range));
    }
    return ranges->n ? text_get(&list) : NULL;
}
