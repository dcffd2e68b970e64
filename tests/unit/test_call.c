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
