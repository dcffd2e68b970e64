/* The limits of a retry: its run's, with no right that its caller lacks. */
#include "launcher/runs/inherit.h"
#include "tests/unit/support.h"

/* For "OLD / CALLER'S". */
static const char *again(const char *both)
{
    const char *slash = strchr(both, '/');
    struct strv old = split(scratch, pool_strndup(scratch, both, (size_t)(slash - both)), " "),
                callers = split(scratch, slash + 1, " ");

    return joined(inherit_again(scratch, &old, &callers));
}

TEST(rlimits_stay_below_the_callers_hard_ones)
{
    static const struct example examples[] = {
        {"7:10:20 / 7:500:900", "7:10:20"},
        {"7:10:20 / 7:1:15", "7:10:15"},
        {"7:10:20 / 7:1:5", "7:5:5"},
        {"8:-1:-1 / 8:64:64", "8:64:64"},
        {"8:-1:-1 / 8:0:-1", "8:-1:-1"},
        {"1:5:5 / 11:9:9 1:7:7", "1:5:5 11:9:9"},
        {"7:10:20 /", ""},
    };

    expect_each(again, examples);
}

TEST(a_priority_is_kept_only_if_it_yields)
{
    static const struct example examples[] = {
        {"Nice=10 / Nice=0", "Nice=10"},
        {"Nice=-5 / Nice=0", "Nice=0"},
        {"Nice=0 / Nice=-5", "Nice=0"},
        {"Nice=0 / Nice=5", "Nice=5"},
        {"OOMScoreAdjust=500 /", "OOMScoreAdjust=500"},
        {"OOMScoreAdjust=-900 /", ""},
        {"CPUSchedulingPolicy=3 /", "CPUSchedulingPolicy=3"},
        {"CPUSchedulingPolicy=3 / CPUSchedulingPolicy=5", "CPUSchedulingPolicy=5"},
        {"IOSchedulingClass=3 / IOSchedulingClass=2", "IOSchedulingClass=3"},
        {"IOSchedulingClass=1 IOSchedulingPriority=0 /", ""},
        {"NoNewPrivileges=1 /", "NoNewPrivileges=1"},
        {"/ NoNewPrivileges=1", "NoNewPrivileges=1"},
        {"CapabilityBoundingSet=255 / CapabilityBoundingSet=1", "CapabilityBoundingSet=1"},
    };

    expect_each(again, examples);
}

TEST(a_group_is_kept_if_its_user_is_a_member_or_the_caller_has_it)
{
    static const struct example examples[] = {
        {"Group=50:member /", "Group=50:member"},
        {"Group=50:member / Group=60", "Group=50:member"},
        {"Group=50 / Group=50", "Group=50"},
        {"Group=50 / Group=50:member", "Group=50:member"},
        {"Group=50 SupplementaryGroups=44 /", ""},
        {"SupplementaryGroups=9:member / SupplementaryGroups=9:member SupplementaryGroups=44",
         "SupplementaryGroups=9:member SupplementaryGroups=44"},
        /* Or its files would be open to a group that the run's were not. */
        {"/ Group=60:member", ""},
        {"Group=600 / Group=60", ""},
    };

    expect_each(again, examples);
}
