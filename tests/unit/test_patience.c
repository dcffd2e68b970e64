/* When a wait for a daemon is given up. */
#include "tests/unit/support.h"

#include "pam_gres/base/patience.h"

static struct patience begun_ago(const char *cgroup, int64_t usec)
{
    struct patience patience = patience_start(cgroup, LONGEST_WHILE_BUSY);

    patience.limit -= usec;
    patience.looked -= usec;
    patience.progressed -= usec;
    return patience;
}

TEST(a_daemon_that_does_nothing_has_hung)
{
    struct patience slow = begun_ago("/no.such.service", LONGEST_SILENCE / 2);
    struct patience hung = begun_ago("/no.such.service", LONGEST_SILENCE);

    assert_true(patience_left(&slow) > 0);
    assert_int_equal(patience_left(&hung), 0);
    assert_false(patience_pause(&hung));
}

TEST(one_that_works_is_waited_for_but_not_for_ever)
{
    struct patience busy = begun_ago("/no.such.service", 2 * LONGEST_SILENCE);
    struct patience endless = begun_ago("/no.such.service", LONGEST_WHILE_BUSY);

    busy.progressed = endless.progressed = monotonic_usec();
    assert_true(patience_pause(&busy));
    assert_int_equal(patience_left(&endless), 0);
}
