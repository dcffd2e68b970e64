#include "launcher/util/moment.h"

#include <ctype.h>

#include "pam_gres/base/quantity.h"

#define DAY 86400

static struct tm local_time(int64_t moment)
{
    time_t seconds = moment;
    struct tm local = {0};

    tzset(); /* gresd outlives a change of the zone */
    (void)localtime_r(&seconds, &local);
    return local;
}

int64_t moment_utc_offset(int64_t moment)
{
    return local_time(moment).tm_gmtoff;
}

static int64_t first_second(int year, int month, int day, int hour)
{
    return mktime(&(struct tm){
        .tm_year = year, .tm_mon = month, .tm_mday = day, .tm_hour = hour, .tm_isdst = -1});
}

int64_t moment_hour(int64_t moment, int days_later, int hour)
{
    struct tm local = local_time(moment);

    return first_second(local.tm_year, local.tm_mon, local.tm_mday + days_later, hour);
}

/* A time as the clock on the wall shows it. */
struct wall {
    struct tm tm;
    bool has_clock;
    int period;       /* the days after which the same words fit again; 0 for a date */
    const char *zone; /* or empty */
};

/* These two return what follows, or NULL. `wall` comes with today's midnight. */
static const char *scan_day(const char *text, struct wall *wall)
{
    static const char *const near[] = {"yesterday", "today", "tomorrow"};
    struct tm written = {0};

    for (int i = 0; i < 3; i++) {
        if (strncasecmp(text, near[i], strlen(near[i])) != 0)
            continue;
        wall->tm.tm_mday += i - 1;
        return text + strlen(near[i]);
    }
    const char *rest = strptime(text, "%a", &written);
    if (rest) {
        wall->tm.tm_mday += written.tm_wday - wall->tm.tm_wday;
        wall->period = 7;
        return rest;
    }
    rest = strptime(text, "%Y-%m-%d", &written);
    int day = written.tm_mday;
    /* timegm() makes March of 30 February, and 01-03-25 would be the year 1. */
    if (!rest || timegm(&written) < 0 || written.tm_mday != day)
        return NULL;
    wall->tm = written;
    return rest + (*rest == 'T' && isdigit((unsigned char)rest[1]));
}

static const char *scan_clock(const char *text, struct wall *wall)
{
    struct tm written = {0};
    const char *rest = strptime(text, " %H:%M", &written);

    if (!rest)
        return NULL;
    wall->tm.tm_hour = written.tm_hour;
    wall->tm.tm_min = written.tm_min;
    wall->has_clock = true;
    const char *after_seconds = strptime(rest, ":%S", &written);
    wall->tm.tm_sec = after_seconds ? written.tm_sec : 0;
    return or_else(after_seconds, rest);
}

static bool scan_wall(const char *text, int64_t now, enum tense tense, struct wall *ret)
{
    struct tm today = local_time(now);
    int64_t wall_now = now + today.tm_gmtoff;

    *ret = (struct wall){.tm = today};
    ret->tm.tm_hour = ret->tm.tm_min = ret->tm.tm_sec = 0;
    const char *after_day = scan_day(text, ret),
               *after_clock = scan_clock(or_else(after_day, text), ret);
    if (!after_clock && (!after_day || *after_day))
        return false;
    ret->zone = after_clock ? after_clock + strspn(after_clock, " ") : "";
    ret->period = after_day ? ret->period : 1;

    int64_t written = timegm(&ret->tm);
    if (tense == FUTURE ? written + 60 <= wall_now : written > wall_now)
        ret->tm.tm_mday += tense == FUTURE ? ret->period : -ret->period;
    return true;
}

static int resolve(const char *text, struct wall wall, enum tense tense, int64_t *ret,
                   struct error *error)
{
    int64_t written = timegm(&wall.tm), found[2];
    const char *zones[2];
    int count = 0;

    if (strcaseeq(wall.zone, "UTC") || strcaseeq(wall.zone, "Z")) {
        *ret = written;
        return 0;
    }
    /* The clocks show it under the offset of the day before, of the day after, or both. */
    for (int side = -1; side <= 1; side += 2) {
        int64_t moment = written - moment_utc_offset(written + (int64_t)side * DAY);
        struct tm local = local_time(moment);
        if (moment + local.tm_gmtoff != written || (count && moment == found[0]) ||
            (*wall.zone && !strcaseeq(wall.zone, local.tm_zone)))
            continue;
        zones[count] = local.tm_zone;
        found[count++] = moment;
    }
    if (*wall.zone && !count)
        return fail(error, EINVAL,
                    "'%.60s' is not a time here: after the time of day, as in 14:30, give %s, UTC "
                    "or nothing",
                    text, local_time(written).tm_zone);
    if (tense == FUTURE && wall.has_clock && !count)
        return fail(error, EINVAL,
                    "'%.60s' does not exist, as the clocks skip it for summer time; give an "
                    "earlier or a later time",
                    text);
    if (tense == FUTURE && wall.has_clock && count == 2)
        return fail(error, EINVAL,
                    "'%.60s' is ambiguous, as the clocks go back and show it twice; add %s for "
                    "the first time, or %s for the second",
                    text, zones[0], zones[1]);
    wall.tm.tm_isdst = -1;
    *ret = count ? found[0] : mktime(&wall.tm);
    return 0;
}

int moment_parse(const char *text, int64_t now, enum tense tense, int64_t *ret, struct error *error)
{
    const char *span = text + (*text == '-' || *text == '+');
    struct wall wall;
    int64_t seconds;

    if (strcaseeq(text, "now"))
        *ret = now;
    /* Only with a unit: as a duration, 2025 would be minutes and 14:30 minutes and seconds. */
    else if (*span && isalpha((unsigned char)span[strlen(span) - 1]) &&
             parse_duration(span, &seconds, error) >= 0)
        *ret = *text == '+' ? now + min_of(seconds, YEAR_10000 - now) : max_of(now - seconds, 0);
    else if (scan_wall(text, now, tense, &wall))
        return resolve(text, wall, tense, ret, error);
    else if (!parse_number(after_prefix(text, "@"), YEAR_10000, ret))
        return fail(error, EINVAL,
                    "'%.60s' is not a time such as 2025-03-01, '2025-03-01 14:30', %s", text,
                    tense == PAST ? "today or 7d" : "'tomorrow 09:00', 'fri 14:00' or +2h");
    return 0;
}

int month_parse(const char *text, int64_t now, int64_t *ret_begin, int64_t *ret_end,
                struct error *error)
{
    struct tm month = local_time(now);

    if (strcaseeq(text, "last"))
        month.tm_mon--;
    else if (!strcaseeq(text, "this") &&
             (!streq(strptime(text, "%Y-%m", &month), "") || month.tm_year < 70))
        return fail(error, EINVAL, "'%.60s' is not a month such as 2025-03, this or last", text);
    *ret_begin = first_second(month.tm_year, month.tm_mon, 1, 0);
    *ret_end = first_second(month.tm_year, month.tm_mon + 1, 1, 0);
    return 0;
}

const char *moment_format_as(struct pool *pool, const char *format, int64_t moment)
{
    struct tm local = local_time(moment);
    char text[64];

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* the callers' formats are checked */
    return pool_strndup(pool, text, strftime(text, sizeof(text), format, &local));
#pragma GCC diagnostic pop
}

const char *moment_format(struct pool *pool, int64_t moment)
{
    return moment_format_as(pool, "%Y-%m-%d %H:%M", moment);
}

const char *moment_format_zoned(struct pool *pool, int64_t moment)
{
    return moment % 60 ? moment_format_as(pool, "%Y-%m-%d %H:%M:%S %Z", moment)
                       : moment_format_as(pool, "%Y-%m-%d %H:%M %Z", moment);
}
