/* What `gres check` finds in a policy that parses. */
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

#include "launcher/check/checks.h"

static struct findings found;

static const char *judge(const char *text)
{
    struct inventory inventory =
        inventory_of("Name=gpu Type=a100 File=/dev/nvidia[0-2]\nName=tape Count=2", "core:4 pu:1");
    struct policy policy;

    found = (struct findings){.pool = scratch};
    expect_ok(policy_of(text, &policy));
    check_policy(&found, &policy);
    check_lease_policy(&found, &inventory, &policy);
    return finding_codes(&found);
}

TEST(a_match_line_written_as_a_block)
{
    static const struct example examples[] = {
        {"Match Group=a MaxTime=1h \\\n  Exempt=yes", ""},
        {"  Match Group=a MaxTime=1h\n  Exempt=yes", ""},
        {"  Exempt=yes\nMatch Group=a MaxTime=1h\n  Match Group=b Pin=off", ""},
        {"Match Group=a MaxTime=1h\n  Exempt=yes\n\n\tPin=off\nScope=own\n  Several=all",
         "W:match-block@2"},
    };
    expect_each(judge, examples);
    expect(ids_text(found.at[0].more_lines), "4");
}

TEST(a_value_that_an_earlier_one_hides)
{
    static const struct example examples[] = {
        {"", ""},
        {"Pin=off\nPin=off\nMatch User=a Pin=near", ""},
        {"Pin=off pin=near", "W:setting-repeated@1"},
        {"Mode=enforce\nMode=audit", "W:setting-repeated@2"},
    };
    expect_each(judge, examples);
    expect(found.at[0].cause,
           "Mode=audit is ignored, as line 1 has Mode=enforce and the first value wins");
}

TEST(conditions_in_another_syntax)
{
    static const struct example examples[] = {
        {"Match User=o'neil,a@b.org From=gpu-01,192.0.2.*,10.0.0.0/8 Pin=off", ""},
        {"Match User='bob' Pin=off", "W:condition-literal@1"},
        {"Match User=!@students Pin=off", "W:condition-literal@1"},
        {"Match Group=%sudo Pin=off", "W:condition-literal@1"},
        {"Match From=192.0.2.1-192.0.2.9 Pin=off", "W:condition-literal@1"},
        {"Match Hours=Sat,Sun,Mon-Fri/18:00-08:00,12:00-13:00 Pin=off", ""},
        {"Match Hours=Mon-Fri,!12:00-13:00 Pin=off", ""},
        {"Match Hours=Mon-Fri,09:00-17:00 Pin=off", "W:hours-comma@1"},
    };
    expect_each(judge, examples);
    assert_true(ends_with(found.at[0].fix, "write Mon-Fri/09:00-17:00"));
}

TEST(leases_and_quotas_against_the_inventory)
{
    static const struct example examples[] = {
        {"MaxGRES=gpu:9,gpu:a100:0,tape NoGrant=lease:gpu:3", ""},
        {"MaxGRES=none NoGrant=shared", ""},
        {"MaxGRES=gpus:1", "W:quota-unknown@1"},
        {"MaxGRES=gpu=2", "W:quota-unknown@1"},
        {"\nMatch User=a MaxGRES=tape:1,gpu:1.5", "W:quota-unknown@2"},
        {"NoGrant=lease:gpu:4", "W:lease-impossible@1"},
        {"\nMatch User=a NoGrant=lease:gpus:1", "W:lease-impossible@2"},
        {"MaxGRES=2", "W:quota-unknown@1"},
    };
    expect_each(judge, examples);
    expect(found.at[0].cause, "MaxGRES= limits nothing with '2', as n1 has gpu:a100:3,tape:2");
}
