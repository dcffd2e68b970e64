#include "pam_gres/base/quantity.h"

#include <inttypes.h>

#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define LONGEST_DURATION (3650 * DAY)
#define LIKE_THESE "such as 30s, 90m, 1.5h, 2d, 1w or 1-12:00:00, of ten years at most"

static const char unit_letters[] = "wdhms";
static const int64_t units[] = {7 * DAY, DAY, HOUR, MINUTE, 1};

bool scan_number(const char **cursor, int64_t *ret)
{
    const char *digit = *cursor;
    int64_t number = 0;

    for (; *digit >= '0' && *digit <= '9'; digit++)
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *digit - '0', &number))
            return false;
    if (digit == *cursor)
        return false;
    *cursor = digit;
    *ret = number;
    return true;
}

bool parse_number(const char *text, int64_t limit, int64_t *ret)
{
    int64_t number;

    if (!text || !scan_number(&text, &number) || *text || number > limit)
        return false;
    *ret = number;
    return true;
}

/* Multiplies by a suffix such as G, GiB or GB; the last of these counts in `b_base`. */
static bool apply_suffix(const char *suffix, int64_t b_base, int64_t *number)
{
    static const char prefixes[] = "kmgtp";
    const char *prefix = strchr(prefixes, suffix[0] | 0x20);
    int64_t base = strcaseeq(suffix + 1, "b") ? b_base : 1024;

    if (!prefix || (suffix[1] && !strcaseeq(suffix + 1, "b") && !strcaseeq(suffix + 1, "ib")))
        return false;
    for (const char *step = prefixes; step <= prefix; step++)
        if (__builtin_mul_overflow(*number, base, number))
            return false;
    return true;
}

int parse_count(const char *text, int64_t *ret, struct error *error)
{
    const char *suffix = text;
    int64_t count;

    if (!scan_number(&suffix, &count) || (*suffix && !apply_suffix(suffix, 1000, &count)))
        return fail(error, EINVAL, "'%.60s' is not a count such as 4 or 2K", text);
    *ret = count;
    return 0;
}

int parse_size(const char *text, int64_t *ret, struct error *error)
{
    const char *suffix = text;
    int64_t size;

    if (!scan_number(&suffix, &size) || !apply_suffix(*suffix ? suffix : "M", 1024, &size) || !size)
        return fail(error, EINVAL, "'%.60s' is not a size such as 512M or 16G", text);
    *ret = size;
    return 0;
}

static bool scan_part(const char **cursor, int64_t *ret)
{
    return scan_number(cursor, ret) && *ret <= LONGEST_DURATION;
}

/* A fraction is rounded up to a second, so that 0.1s is not the 0 that means no limit. */
static int64_t duration_with_units(const char *text)
{
    int64_t seconds = 0, part;

    for (const char *letter = unit_letters; *text; letter++, text++) {
        int64_t fraction = 0, scale = 1;
        if (!scan_part(&text, &part))
            return -1;
        for (bool point = *text == '.'; point && *++text >= '0' && *text <= '9';)
            if (scale < INT32_MAX) {
                fraction = fraction * 10 + (*text - '0');
                scale *= 10;
            }
        if (!(letter = strchr(letter, *text | 0x20)))
            return -1;
        int64_t unit = units[letter - unit_letters];
        seconds += part * unit + (fraction * unit + scale - 1) / scale;
    }
    return seconds;
}

static int64_t duration_like_slurm(const char *text)
{
    int64_t days = -1, parts[3] = {0};
    size_t n = 0;

    if (strchr(text, '-') && (!scan_part(&text, &days) || *text++ != '-'))
        return -1;
    do
        if (n == ARRAY_SIZE(parts) || !scan_part(&text, &parts[n++]))
            return -1;
    while (*text == ':' && *++text);
    if (*text || text[-1] == ':')
        return -1;
    if (days < 0 && n < 3)
        return parts[0] * MINUTE + parts[1];
    return max_of(days, 0) * DAY + parts[0] * HOUR + parts[1] * MINUTE + parts[2];
}

int parse_duration(const char *text, int64_t *ret, struct error *error)
{
    int64_t seconds = duration_like_slurm(text);

    if (seconds < 0 && *text)
        seconds = duration_with_units(text);
    if (seconds < 0 || seconds > LONGEST_DURATION)
        return fail(error, EINVAL, "'%.60s' is not a time " LIKE_THESE, text);
    *ret = seconds;
    return 0;
}

const char *format_size(struct pool *pool, int64_t bytes)
{
    const char *unit = "KMGTP";
    double size = (double)bytes / 1024;

    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    return pool_printf(pool, "%.*f%c", size != (double)(int64_t)size, size, *unit);
}

const char *format_duration(struct pool *pool, int64_t seconds)
{
    for (size_t i = strcspn(unit_letters, "d"); i + 1 < ARRAY_SIZE(units); i++) {
        int64_t large = seconds / units[i], small = seconds % units[i] / units[i + 1];
        if (large > 0 && small)
            return pool_printf(pool, "%" PRId64 "%c%02" PRId64 "%c", large, unit_letters[i], small,
                               unit_letters[i + 1]);
        if (large > 0)
            return pool_printf(pool, "%" PRId64 "%c", large, unit_letters[i]);
    }
    return pool_printf(pool, "%" PRId64 "s", max_of(seconds, 0));
}
