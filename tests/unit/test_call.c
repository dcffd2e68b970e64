/* What a request to gresd may say. */
#include "launcher/gresd/methods.h"
#include "tests/unit/support.h"

static int parse_as(uid_t sender, const char *fields)
{
    struct call call;
    return call_parse(scratch, format("Version=1\nCall %s\nEnd\n", fields), sender, &call,
                      &problem);
}

TEST(only_root_speaks_for_others)
{
    static const char *const fields[] = {"User=bob", "Service=sshd", "From=::1", "Force=1",
                                         "Kind=login"};

    expect_ok(parse_as(1001, "Gres=gpu Kind=run Id=L1"));
    EACH (field, fields, ARRAY_SIZE(fields)) {
        expect_ok(parse_as(0, *field));
        expect_error(parse_as(1001, *field), "only root");
    }
}

TEST(a_request_has_limits)
{
    expect_ok(parse_as(1001, format("Note=%0*d", NOTE_LIMIT, 0)));
    expect_error(parse_as(1001, format("Note=%0*d", NOTE_LIMIT + 1, 0)), "limit of 200 bytes");
    expect_error(parse_as(0, format("Gres=%0*d", CALL_SIZE_LIMIT, 0)), "limit of 8192 bytes");
    expect_error(parse_as(1001, "Id=../1002/grant.L1"), "not the id");
    expect_error(parse_as(1001, "Time=-5"), "out of range");
    expect_error(parse_as(1001, "Time=9223372036854775807"), "out of range");
}

static const char *who_may_call(const char *name)
{
    static const struct caller callers[] = {
        {.uid = 1001}, {.uid = 900, .is_proxy = true}, {.uid = 0}};
    static const char *const words[] = {"user", "proxy", "root"};
    struct method found = {.name = name};
    struct strv admitted = {0};

    EACH (method, methods, n_methods)
        found = streq(method->name, name) ? *method : found;
    for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
        if (method_admit(&found, &callers[i], &problem) == 0)
            strv_add(scratch, &admitted, words[i]);
    return joined(admitted);
}

TEST(the_table_says_who_may_call_and_refuses_by_default)
{
    static const struct example examples[] = {{"Lease", "user proxy root"},
                                              {"FencePeer", "proxy root"},
                                              {"PlaceContainer", "proxy root"},
                                              {"FenceKept", "root"},
                                              {"Drain", "root"},
                                              {"Resume", "root"},
                                              {"Trace", "root"},
                                              {"OneThatDoesNotSay", ""}};

    expect_each(who_may_call, examples);
    EACH (method, methods, n_methods)
        assert_int_not_equal(method->callers, NOBODY);
}
