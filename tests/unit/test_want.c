/* Lists of GRES in requests, the policy and slurm.conf. */
#include "tests/unit/support.h"

#include "pam_gres/grant/want.h"

static const char *reprint(const char *text)
{
    struct wants wants = {0};

    return wants_parse(scratch, text, &wants, &problem) < 0 ? NULL : wants_format(scratch, &wants);
}

TEST(slurm_form)
{
    static const struct example examples[] = {
        {"gpu", "gpu:1"},
        {"gpu:0", "gpu:0"},
        {"gpu:tesla", "gpu:tesla:1"},
        {"gpu:1g.5gb", "gpu:1g.5gb:1"},
        {"gpu:3090:2,disk:2K", "gpu:3090:2,disk:2048"},
        {"bandwidth:lustre:no_consume:4", "bandwidth:lustre:no_consume:4"},
        {"", FAILS "not a GRES list"},
        {"gpu:", FAILS "not a GRES list"},
        {"gpu:1,", FAILS "not a GRES list"},
        {"gpu:a:b:1", FAILS "not a GRES list"},
        {"gpu@1", FAILS "not a GRES list"},
        {"g pu", FAILS "not a GRES list"},
        {"gres,gpu", FAILS "not a GRES list"},
    };
    expect_each(reprint, examples);
}

TEST(maui_form)
{
    static const struct example examples[] = {
        {"GRES:gpu@2", "gpu:2"},
        {"GRES:tape:matlab@2", "tape:1,matlab:2"},
        {"GRES:", FAILS "such as GRES:gpu@1"},
        {"GRES:gpu@", FAILS "not a GRES list"},
        {"GRES:gpu@-1", FAILS "not a GRES list"},
    };
    expect_each(reprint, examples);
}

TEST(length_is_limited)
{
    const char *list = "gpu";

    for (int i = 0; i < 64; i++)
        list = format("%s,gpu", list);
    expect(reprint(list), FAILS "limit of 64 items");
}
