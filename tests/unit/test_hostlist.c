/* Slurm's host lists. */
#include "tests/unit/support.h"

#include "launcher/inventory/hostlist.h"

static const char *expand(const char *list)
{
    struct strv names = {0};

    return hostlist_expand(scratch, list, 100, &names, &problem) < 0 ? NULL : joined(names);
}

TEST(expansion)
{
    static const struct example examples[] = {
        {"", ""},
        {"b,a c\td,", "b a c d"},
        {"n[3,1-2]", "n3 n1 n2"},
        {"n[08-10]", "n08 n09 n10"},
        {"n[8-10]", "n8 n9 n10"},
        {"r[1-2]n[5-6]-ib", "r1n5-ib r1n6-ib r2n5-ib r2n6-ib"},
        {"/dev/nvidia0,/dev/cap[21-22]", "/dev/nvidia0 /dev/cap21 /dev/cap22"},
        {"n[4294967295]", "n4294967295"},
        {"n[2-1]", FAILS "bad bracket"},
        {"n[1", FAILS "bad bracket"},
        {"n1]", FAILS "bad bracket"},
        {"n[]", FAILS "bad bracket"},
        {"n[a-b]", FAILS "bad bracket"},
        {"n[99999999999999999999]", FAILS "bad bracket"},
    };
    expect_each(expand, examples);
}

TEST(limits_hold_before_anything_is_built)
{
    static const struct example examples[] = {
        {"n[0-100]", FAILS "limit of 100 names"},
        {"n[1-60],m[1-60]", FAILS "limit of 100 names"},
        {"[0-4294967295][0-4294967295][0-4294967295]", FAILS "limit of 100 names"},
        {"[1][1][1][1][1][1][1]", FAILS "limit of 6 brackets"},
    };
    expect_each(expand, examples);
    expect(expand(format("%01025d", 0)), FAILS "limit of 1024 characters");
}

static int has(const char *list, const char *name)
{
    return hostlist_contains(scratch, list, name, &problem);
}

TEST(membership)
{
    assert_int_equal(has("a,gpu[001-004]", "gpu003"), 1);
    assert_int_equal(has("gpu[001-004]", "gpu3"), 0);
    assert_int_equal(has("gpu[1-4]", "gpu03"), 0);
    assert_int_equal(has("gpu[1-4]", "GPU3"), 0);
    assert_int_equal(has("gpu[1-4]", "gpu30"), 0);
    assert_int_equal(has("gpu0[1-4]", "gpu03"), 1);
    assert_int_equal(has("gpu[08-120]", "gpu100"), 1);
    assert_int_equal(has("n[1-12][0-9]", "n115"), 1);
    assert_int_equal(has("r[0-999999]n[0-999999]", "r77n123456"), 1);
    expect_error(has("n1,n[2", "n1"), "bad bracket");
}
