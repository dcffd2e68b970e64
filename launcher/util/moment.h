/* Points in time, as people write and read them, in the caller's time zone. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

#define YEAR_10000 INT64_C(253402300800)

/* Which "fri" or "09:00" is meant: the last or the next. */
enum tense { PAST, FUTURE };

/*
 * A day, a time of day, or both, as in 2025-03-01 14:30 and fri 14:00; now; 7d (ago); +2h; or
 * @SECONDS. A zone's name may follow a time of day. In the FUTURE, a time that the clocks skip or
 * show twice is refused.
 */
int moment_parse(const char *text, int64_t now, enum tense tense, int64_t *ret,
                 struct error *error);

/* The first second of a month that is given as 2025-03, this or last, and of the one after it. */
int month_parse(const char *text, int64_t now, int64_t *ret_begin, int64_t *ret_end,
                struct error *error);

/* The seconds by which local time is ahead of UTC then. */
int64_t moment_utc_offset(int64_t moment);

/* When the clock shows this hour, so many days after the day of `moment`. */
int64_t moment_hour(int64_t moment, int days_later, int hour);

/* As strftime(), in local time. */
const char *moment_format_as(struct pool *pool, const char *format, int64_t moment)
    __attribute__((__format__(strftime, 2, 0)));
/* "2025-03-01 14:30". */
const char *moment_format(struct pool *pool, int64_t moment);
/* With the zone's name, and with seconds if it has any: for a reader in any zone, and to paste. */
const char *moment_format_zoned(struct pool *pool, int64_t moment);
