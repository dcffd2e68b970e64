#include "launcher/util/moment.h"

#include <ctype.h>

#include "pam_gres/base/quantity.h"

#define YEAR_10000 INT64_C(253402300800)

static int64_t midnight(int64_t now, int days_ago)
{
    time_t seconds = now;
    struct tm local = {0};

    (void)localtime_r(&seconds, &local);
    return mktime(&(struct tm){.tm_year = local.tm_year,
                               .tm_mon = local.tm_mon,
                               .tm_mday = local.tm_mday - days_ago,
                               .tm_isdst = -1});
}

static bool parse_date(const char *text, int64_t *ret)
{
    static const char *const forms[] = {"%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S",
                                        "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"};

    EACH (form, forms, ARRAY_SIZE(forms)) {
        struct tm written = {.tm_isdst = -1};
        if (!streq(strptime(text, *form, &written), ""))
            continue;
        int day = written.tm_mday;
        *ret = mktime(&written);
        /* mktime() makes March of 30 February, and 01-03-25 would be the year 1. */
        return written.tm_mday == day && written.tm_year >= 70;
    }
    return false;
}

int moment_parse(const char *text, int64_t now, int64_t *ret, struct error *error)
{
    const char *span = text + (*text == '-');
    int64_t ago;

    if (strcaseeq(text, "now"))
        *ret = now;
    else if (strcaseeq(text, "today") || strcaseeq(text, "yesterday"))
        *ret = midnight(now, strcaseeq(text, "yesterday"));
    /* Only with a unit: as a duration, 2025 would be minutes and 14:30 minutes and seconds. */
    else if (*span && isalpha((unsigned char)span[strlen(span) - 1]) &&
             parse_duration(span, &ago, error) >= 0)
        *ret = max_of(now - ago, 0);
    else if (!parse_number(after_prefix(text, "@"), YEAR_10000, ret) && !parse_date(text, ret))
        return fail(error, EINVAL,
                    "'%.60s' is not a time such as 2025-03-01, '2025-03-01 14:30', today or 7d",
                    text);
    return 0;
}

const char *moment_format(struct pool *pool, int64_t moment)
{
    time_t seconds = moment;
    char text[32] = "";
    struct tm local;

    if (localtime_r(&seconds, &local))
        (void)strftime(text, sizeof(text), "%Y-%m-%d %H:%M", &local);
    return pool_strdup(pool, text);
}
