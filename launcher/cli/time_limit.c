#include "launcher/cli/time_limit.h"

#include <inttypes.h>

#include "launcher/cli/cli.h"

static const char *in_words(struct pool *pool, int64_t large, const char *large_unit, int64_t small,
                            const char *small_unit)
{
    struct text words = {.pool = pool};

    if (large)
        text_add(&words, "%" PRId64 " %s%s", large, large_unit, large == 1 ? "" : "s");
    if (small) {
        text_separate(&words, " and ");
        text_add(&words, "%" PRId64 " %s%s", small, small_unit, small == 1 ? "" : "s");
    }
    return text_get(&words);
}

const char *time_limit_doubt(struct pool *pool, const char *text)
{
    const char *rest = text;
    int64_t first, second;

    if (!scan_number(&rest, &first) || !parse_number(after_prefix(rest, ":"), INT64_MAX, &second) ||
        (!first && !second))
        return NULL;
    return pool_printf(pool, "%s is %s, as in Slurm; for %s, write %s:00", text,
                       in_words(pool, first, "minute", second, "second"),
                       in_words(pool, first, "hour", second, "minute"), text);
}

int time_limit_parse(struct pool *pool, const char *text, int64_t *ret, struct error *error)
{
    int r = parse_duration(text, ret, error);
    const char *doubt = r < 0 ? NULL : time_limit_doubt(pool, text);

    if (doubt)
        cli_say("%s", doubt);
    return r;
}
