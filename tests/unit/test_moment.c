/* Times to come, as people write them, around both changes of the clocks. */
#include "tests/unit/support.h"

#include <stdlib.h>

#include "launcher/util/moment.h"

#define WEDNESDAY_NOON INT64_C(1805886000) /* 2027-03-24; the clocks go forward on the 28th */

static void in_berlin(void)
{
    assert_int_equal(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1), 0);
    tzset();
}

static const char *coming(const char *text)
{
    int64_t parsed;

    return moment_parse(text, WEDNESDAY_NOON, FUTURE, &parsed, &problem) < 0
               ? NULL
               : moment_format_zoned(scratch, parsed);
}

TEST(times_to_come)
{
    static const struct example examples[] = {
        {"now", "2027-03-24 12:00 CET"},
        {"+2h", "2027-03-24 14:00 CET"},
        {"+90s", "2027-03-24 12:01:30 CET"},
        {"+4d", "2027-03-28 13:00 CEST"},
        {"14:00", "2027-03-24 14:00 CET"},
        {"9:00", "2027-03-25 09:00 CET"},
        {"today 9:00", "2027-03-24 09:00 CET"},
        {"Tomorrow  09:00", "2027-03-25 09:00 CET"},
        {"fri 14:00", "2027-03-26 14:00 CET"},
        {"Monday 09:00", "2027-03-29 09:00 CEST"},
        {"wed 12:00", "2027-03-24 12:00 CET"},
        {"wed 11:00", "2027-03-31 11:00 CEST"},
        {"2027-04-01", "2027-04-01 00:00 CEST"},
        {"2027-04-01T09:00:30", "2027-04-01 09:00:30 CEST"},
        {"2027-04-01T09:00Z", "2027-04-01 11:00 CEST"},
        {"2027-04-01 09:00 UTC", "2027-04-01 11:00 CEST"},
        {"sun 01:59", "2027-03-28 01:59 CET"},
        {"sun 03:00", "2027-03-28 03:00 CEST"},
        {"sun 02:30", FAILS "'sun 02:30' does not exist"},
        {"2027-10-31 02:30", FAILS "is ambiguous, as the clocks go back and show it twice; add "
                                   "CEST for the first time, or CET for the second"},
        {"2027-10-31 02:30 CEST", "2027-10-31 02:30 CEST"},
        {"2027-10-31 02:30 cet", "2027-10-31 02:30 CET"},
        {"2027-04-01 09:00 EDT", FAILS "give CEST, UTC or nothing"},
        {"fri 2:00pm", FAILS "is not a time here"},
        {"tomorrow 9am", FAILS "'tomorrow 09:00'"},
        {"tomorrow 24:00", FAILS "is not a time"},
        {"2027-02-30 09:00", FAILS "is not a time"},
        {"+2", FAILS "is not a time"},
        {"", FAILS "is not a time"},
    };

    in_berlin();
    expect_each(coming, examples);
}

static const char *month(const char *text)
{
    int64_t begin, end;

    return month_parse(text, WEDNESDAY_NOON, &begin, &end, &problem) < 0
               ? NULL
               : format("%s - %s", moment_format_zoned(scratch, begin),
                        moment_format_zoned(scratch, end));
}

TEST(months)
{
    static const struct example examples[] = {
        {"this", "2027-03-01 00:00 CET - 2027-04-01 00:00 CEST"},
        {"last", "2027-02-01 00:00 CET - 2027-03-01 00:00 CET"},
        {"2026-12", "2026-12-01 00:00 CET - 2027-01-01 00:00 CET"},
        {"2026-13", FAILS "is not a month"},
        {"26-11", FAILS "is not a month"},
        {"2026-11-01", FAILS "is not a month"},
    };

    in_berlin();
    expect_each(month, examples);
}
