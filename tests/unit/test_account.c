/* Where ordinary users begin. */
#include "tests/unit/support.h"

TEST(uid_min_counts_only_at_the_start_of_a_line)
{
    assert_int_equal(login_defs_uid_min("UID_MIN 500"), 500);
    assert_int_equal(login_defs_uid_min("#UID_MIN 1\nSYS_UID_MIN 2\n \tUID_MIN\t\t2000\r\n"), 2000);
    assert_int_equal(login_defs_uid_min("SUB_UID_MIN 100000\nUID_MIN\n7\n"), 1000);
    assert_int_equal(login_defs_uid_min(NULL), 1000);
}
