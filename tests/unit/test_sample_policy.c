/* The policies of conf/examples/pam_gres.conf and docs/policy.md do what is said of them. */
#include "tests/unit/support.h"

#include <ctype.h>

#include "launcher/common/policy.h"
#include "pam_gres/base/quantity.h"

TEST(commented_lines_parse_and_are_the_defaults)
{
    const char *sample = file_value(scratch, "%s/conf/examples/pam_gres.conf", repository);
    struct strv lines = split(scratch, sample, "\n");
    struct settings defaults = settings_default();
    struct text uncommented = {.pool = scratch};
    struct policy policy;

    EACH_STRING (line, lines)
        text_add(&uncommented, "%s\n", *line + (**line == '#' && isupper((*line)[1])));
    expect_ok(policy_of(text_get(&uncommented), &policy));
    assert_int_equal(policy.n_rules, 3);
    for (int id = 0; id < N_SETTINGS; id++) {
        assert_int_not_equal(policy.everyone.of[id].line, 0);
        assert_string_equal(policy.everyone.of[id].text, defaults.of[id].text);
    }
}

static const char *groups;

static int in_group(const struct account *account, const char *group, struct error *error)
{
    (void)account;
    (void)error;
    return strstr(groups, group) != NULL;
}

static const char *section(const char *heading)
{
    const char *page = file_value(scratch, "%s/docs/policy.md", repository);
    const char *start = strstr(page, format("\n## %s\n", heading));

    assert_non_null(start);
    return pool_strndup(scratch, start, strstr(start + 1, "\n## ") - start);
}

static struct settings settings_in(const char *heading, const char *own_groups, int hour)
{
    const char *start = strstr(section(heading), "```\n") + 4;
    struct subject subject = {
        .account.name = "ada", .minute_of_week = hour * 60, .in_group = in_group};
    struct settings settings;
    struct policy policy;

    groups = own_groups;
    expect_ok(policy_of(pool_strndup(scratch, start, strcspn(start, "`")), &policy));
    expect_ok(policy_resolve(&policy, &subject, &settings, &problem));
    return settings;
}

/* "3 days" */
static int64_t seconds_of(const char *words)
{
    int64_t number = 0, unit = 0;

    assert_true(scan_number(&words, &number));
    expect_ok(parse_duration(format("1%c", words[1]), &unit, &problem));
    return number * unit;
}

/* Holds a row of the section's table against its policy, on a Monday. */
static void expect_row(const char *heading, const char *who, const char *own_groups, int hour)
{
    struct settings settings = settings_in(heading, own_groups, hour);
    const char *row = strstr(section(heading), format("\n| %s |", who));
    const char *quota = or_else(setting_text(&settings, SET_MAX_GRES), "gpu:all");

    assert_non_null(row);
    struct strv cells = split(scratch, row + 1, "|");
    expect(cells.at[1], format(" %s ", after_prefix(quota, "gpu:")));
    assert_int_equal(settings.of[SET_MAX_TIME].value, seconds_of(cells.at[2] + 1));
    assert_int_equal(settings.of[SET_IDLE_TIME].value, seconds_of(cells.at[3] + 1));
}

TEST(a_teaching_lab)
{
    expect_row("A teaching lab", "students, in class hours", "students", 9);
    expect_row("A teaching lab", "students, at other times", "students", 17);
    expect_row("A teaching lab", "staff", "staff", 9);
    expect_row("A teaching lab", "anyone else", "", 9);
}

TEST(a_research_group)
{
    expect_row("A research group", "members", "", 9);
    expect_row("A research group", "members in `deadline`", "deadline", 9);
    expect_row("A research group", "students", "students", 9);
    expect_row("A research group", "students in `deadline`", "students deadline", 9);
}

TEST(the_policies_for_slurm)
{
    expect(settings_in("A Slurm cluster", "", 9).of[SET_NO_GRANT].text, "deny");
    expect(settings_in("A Slurm cluster", "support", 9).of[SET_NO_GRANT].text, "shared");
    expect(settings_in("A Slurm cluster", "hpcadmin", 9).of[SET_EXEMPT].text, "yes");
    expect(settings_in("A Slurm node that admits everyone", "", 9).of[SET_NO_GRANT].text, "shared");
}
