/* What the tests of the calendar share: a fake node on Monday, 2027-03-01, at 08:00 UTC. */
#pragma once

#include "tests/unit/fake/node.h"

#include <stdlib.h>

#define HOUR INT64_C(3600)
#define MONDAY INT64_C(1803859200)
#define AT(hour) (MONDAY + (int64_t)((hour)*3600))
#define FOR(hours, what) ((struct request){.gres = (what), .time = (int64_t)((hours)*3600)})
#define TWO_GPUS "Name=gpu Type=a100 File=/dev/nvidia[0-1]\n"

static inline void boot_on_monday(const char *gres_conf, const char *policy)
{
    assert_int_equal(setenv("TZ", "UTC0", 1), 0);
    fake_boot(gres_conf, policy);
    fake_set_date(AT(8));
}

/* Returns all_grants(). */
static inline const char *at_date(int64_t date)
{
    fake_wait(date - time(NULL));
    return after_upkeep();
}

static inline const char *gres_of(uid_t uid, const char *id)
{
    struct grant lease = recorded(uid, id);

    return lease.id ? grant_describe_gres(scratch, &lease) : "no lease";
}

/* "L2 L3": the bookings that no longer fit. */
static inline const char *troubled(void)
{
    struct calendar calendar = fake_calendar();
    struct strv list = {0};

    EACH (booking, calendar.bookings, calendar.n_bookings)
        if (booking->trouble)
            strv_add(scratch, &list, booking->id);
    strv_sort(&list);
    return joined(list);
}

#define expect_logged(part) assert_non_null(strstr(text_get(&fake.journal), part))
