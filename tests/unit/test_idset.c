/* Sets of CPUs, cores and indexes. */
#include "tests/unit/support.h"

static const char *reprint(const char *text)
{
    struct idset set;

    return idset_parse(text, &set, &problem) < 0 ? NULL : ids_text(set);
}

TEST(parse_and_format)
{
    static const struct example examples[] = {
        {"", ""},
        {"8,0-3,2", "0-3,8"},
        {"63,64,127-128,4095", "63-64,127-128,4095"},
        {"007", "7"},
        {"4096", FAILS "past the limit of 4095"},
        {"0-99999999999999999999", FAILS "past the limit"},
        {"3-1", FAILS "not a list"},
        {"1,", FAILS "not a list"},
        {"1,,2", FAILS "not a list"},
        {"1-", FAILS "not a list"},
        {"-1", FAILS "not a list"},
        {"1 2", FAILS "not a list"},
    };
    expect_each(reprint, examples);
}

TEST(algebra_across_words)
{
    struct idset a = ids("60-70"), b = ids("64-130"), inner = ids("65"), none = {0};

    expect(ids_text(idset_common(&a, &b)), "64-70");
    expect(ids_text(idset_without(&a, &b)), "60-63");
    expect(ids_text(idset_below(65)), "0-64");
    assert_true(idset_overlap(&a, &b) && idset_within(&inner, &a) && idset_within(&none, &a));
    assert_false(idset_within(&a, &b) || idset_overlap(&a, &none) || idset_equal(&a, &b));
    idset_merge(&a, &b);
    assert_int_equal(idset_count(&a), 71);
    assert_int_equal(idset_next(&a, 131), -1);
}

TEST(ids_out_of_range_are_never_members)
{
    struct idset set = {0};

    idset_add(&set, -1);
    idset_add(&set, IDSET_SIZE);
    idset_remove(&set, IDSET_SIZE);
    assert_true(idset_empty(&set));
    assert_false(idset_has(&set, -1));
}
