#include "launcher/inventory/hostlist.h"

#include <inttypes.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define BRACKETS_LIMIT 6
#define DIGITS_LIMIT 10
#define TEXT_LIMIT 1024
#define SEPARATORS ", \t"

struct range {
    int64_t low, high;
    int width; /* that of the low bound as written: [08-10] pads, [8-10] does not */
};

/* Literal text, then a bracket. The last part of a pattern has no ranges. */
struct part {
    const char *text;
    struct range *ranges;
    size_t n_ranges;
};

struct pattern {
    struct part parts[BRACKETS_LIMIT + 1];
    size_t n_parts;
};

static bool scan_ranges(struct pool *pool, const char **cursor, struct part *part)
{
    do {
        const char *start = ++*cursor;
        struct range *range = PUSH(pool, part->ranges, part->n_ranges);
        if (!scan_number(cursor, &range->low))
            return false;
        range->width = (int)(*cursor - start);
        range->high = range->low;
        if (**cursor == '-' && (++*cursor, !scan_number(cursor, &range->high)))
            return false;
        if (range->high < range->low || range->high > UINT32_MAX || range->width > DIGITS_LIMIT)
            return false;
    } while (**cursor == ',');
    return *(*cursor)++ == ']';
}

/* Returns 1 with the next pattern of the list, or 0 at its end. */
static int next_pattern(struct pool *pool, const char **cursor, struct pattern *ret,
                        struct error *error)
{
    const char *start = *cursor += strspn(*cursor, SEPARATORS);

    if (!*start)
        return 0;
    for (*ret = (struct pattern){0}; ret->n_parts <= BRACKETS_LIMIT;) {
        struct part *part = &ret->parts[ret->n_parts++];
        size_t length = strcspn(*cursor, SEPARATORS "[]");
        if (length > TEXT_LIMIT)
            return fail(error, E2BIG, "'%.40s...' is over the limit of %d characters", start,
                        TEXT_LIMIT);
        part->text = pool_strndup(pool, *cursor, length);
        *cursor += length;
        if (**cursor != '[' && **cursor != ']')
            return 1;
        if (**cursor == ']' || !scan_ranges(pool, cursor, part))
            return fail(error, EINVAL, "'%.60s' has a bad bracket; write it like [0-3,7]", start);
    }
    return fail(error, E2BIG, "'%.60s' is over the limit of %d brackets", start, BRACKETS_LIMIT);
}

static int64_t part_size(const struct part *part)
{
    int64_t size = 0;

    EACH (range, part->ranges, part->n_ranges)
        size += range->high - range->low + 1;
    return part->n_ranges ? min_of(size, INT32_MAX) : 1;
}

/* The name at this position of the product, in which the last bracket runs fastest. */
static const char *name_at(struct pool *pool, const struct pattern *pattern, int64_t position,
                           int64_t total)
{
    struct text name = {.pool = pool};

    EACH (part, pattern->parts, pattern->n_parts) {
        total /= part_size(part);
        int64_t offset = position / total;
        position %= total;
        text_add(&name, "%s", part->text);
        EACH (range, part->ranges, part->n_ranges) {
            if (offset <= range->high - range->low) {
                text_add(&name, "%0*" PRId64, range->width, range->low + offset);
                break;
            }
            offset -= range->high - range->low + 1;
        }
    }
    return text_get(&name);
}

int hostlist_expand(struct pool *pool, const char *list, size_t limit, struct strv *names,
                    struct error *error)
{
    struct pattern pattern;
    int r;

    for (const char *cursor = list; (r = next_pattern(pool, &cursor, &pattern, error)) > 0;) {
        int64_t total = 1;
        EACH (part, pattern.parts, pattern.n_parts)
            total = min_of(total * part_size(part), INT32_MAX);
        if (names->n + (size_t)total > limit)
            return fail(error, E2BIG, "'%.60s' expands past the limit of %zu names", list, limit);
        for (int64_t position = 0; position < total; position++)
            strv_add(pool, names, name_at(pool, &pattern, position, total));
    }
    return r;
}

static bool ranges_have(const struct part *part, const char *digits, int length)
{
    int64_t number = 0;

    for (int i = 0; i < length; i++)
        number = number * 10 + digits[i] - '0';
    EACH (range, part->ranges, part->n_ranges) {
        bool padded_alike = length == range->width || (length > range->width && digits[0] != '0');
        if (padded_alike && number >= range->low && number <= range->high)
            return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each bracket */
static bool parts_match(const struct part *part, const char *name)
{
    name = after_prefix(name, part->text);
    if (!name || !part->n_ranges)
        return name && !*name;
    for (int length = 1; length <= min_of((int64_t)strspn(name, "0123456789"), DIGITS_LIMIT);
         length++)
        if (ranges_have(part, name, length) && parts_match(part + 1, name + length))
            return true;
    return false;
}

int hostlist_contains(struct pool *pool, const char *list, const char *name, struct error *error)
{
    struct pattern pattern;
    int r, found = 0;

    while ((r = next_pattern(pool, &list, &pattern, error)) > 0)
        found |= parts_match(pattern.parts, name);
    return r < 0 ? r : found;
}
