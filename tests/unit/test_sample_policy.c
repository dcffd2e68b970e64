/* conf/examples/pam_gres.conf says that it shows every default. */
#include "tests/unit/support.h"

#include <ctype.h>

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
