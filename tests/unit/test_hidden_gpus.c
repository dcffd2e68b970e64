/* The variables that gres info names, as they hide a GPU that opens. */
#include "tests/unit/support.h"

#include "launcher/cli/hidden_gpus.h"
#include "pam_gres/grant/environment.h"

static struct gres_list open_gpus;
static struct idset wanted;

/* GPUs 2 and 5 open, and are wanted. */
static void have(const char *files, unsigned env)
{
    open_gpus = (struct gres_list){0};
    wanted = ids("2,5");
    EACH_ID (index, &wanted)
        *PUSH(scratch, open_gpus.at, open_gpus.n) =
            (struct gres){.name = "gpu",
                          .index = index,
                          .count = 1,
                          .env = env,
                          .files = split(scratch, format("%s%d", files, index), " "),
                          .uuid = format("GPU-%d0ab", index)};
    *PUSH(scratch, open_gpus.at, open_gpus.n) = (struct gres){.name = "nic", .env = ENV_ALL};
}

static const char *hidden(const char *variables)
{
    struct strv environment = split(scratch, variables, " "), found = {0};

    (void)PUSH(scratch, environment.at, environment.n);
    struct hidings hidings = hidings_find(scratch, &open_gpus, &wanted, environment.at);
    EACH (hiding, hidings.at, hidings.n)
        strv_add(scratch, &found,
                 format("%s:%s%s", hiding->variable, ids_text(hiding->gpus),
                        hiding->counts_wrongly ? "!" : ""));
    return strv_join(scratch, &found, " ");
}

TEST(nvidia)
{
    static const struct example examples[] = {
        {"", ""},
        {"CUDA_VISIBLE_DEVICES=1,0", ""},
        {"CUDA_VISIBLE_DEVICES=0,1,2,3", ""},
        {"CUDA_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES:5"},
        {"CUDA_VISIBLE_DEVICES=2,5", "CUDA_VISIBLE_DEVICES:2,5!"},
        {"CUDA_VISIBLE_DEVICES=1,7,0", "CUDA_VISIBLE_DEVICES:2!"},
        {"CUDA_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES:2,5"},
        {"CUDA_VISIBLE_DEVICES=-1", "CUDA_VISIBLE_DEVICES:2,5"},
        {"CUDA_VISIBLE_DEVICES=NoDevFiles", "CUDA_VISIBLE_DEVICES:2,5"},
        {"CUDA_VISIBLE_DEVICES=GPU-50ab,GPU-2", ""},
        {"CUDA_VISIBLE_DEVICES=GPU-30ab", "CUDA_VISIBLE_DEVICES:2,5"},
        {"CUDA_VISIBLE_DEVICES_OLD=7 ROCR_VISIBLE_DEVICES=7 ZE_AFFINITY_MASK=7", ""},
    };
    have("/dev/nvidia", ENV_ALL);
    expect_each(hidden, examples);
    open_gpus.at[0].uuid = NULL;
    expect(hidden("CUDA_VISIBLE_DEVICES=GPU-30ab"), "CUDA_VISIBLE_DEVICES:5");
    wanted = ids("2");
    expect(hidden("CUDA_VISIBLE_DEVICES=0"), "");
    expect(hidden("CUDA_VISIBLE_DEVICES=1"), "CUDA_VISIBLE_DEVICES:2");
}

TEST(amd_filters_twice)
{
    static const struct example examples[] = {
        {"ROCR_VISIBLE_DEVICES=0,1 HIP_VISIBLE_DEVICES=0,1 CUDA_VISIBLE_DEVICES=7", ""},
        {"ROCR_VISIBLE_DEVICES=1", "ROCR_VISIBLE_DEVICES:2"},
        {"ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=1",
         "ROCR_VISIBLE_DEVICES:2 HIP_VISIBLE_DEVICES:5!"},
        {"CUDA_VISIBLE_DEVICES=0", "CUDA_VISIBLE_DEVICES:5"},
        {"ROCR_VISIBLE_DEVICES=1,0 GPU_DEVICE_ORDINAL=0", "GPU_DEVICE_ORDINAL:2"},
        {"GPU_DEVICE_ORDINAL= ZE_AFFINITY_MASK=7", ""},
    };
    have("/dev/dri/renderD13", ENV_AMD);
    expect_each(hidden, examples);
}

TEST(intel)
{
    static const struct example examples[] = {
        {"ZE_AFFINITY_MASK= CUDA_VISIBLE_DEVICES=7", ""},
        {"ZE_AFFINITY_MASK=0.1,1.0", ""},
        {"ZE_AFFINITY_MASK=7,1", "ZE_AFFINITY_MASK:2!"},
    };
    have("/dev/dri/renderD13", ENV_INTEL);
    expect_each(hidden, examples);
}

TEST(the_variables_of_a_grant_hide_none_of_it)
{
    static const char *const kinds[] = {"/dev/nvidia", "/dev/dri/renderD13"};

    EACH (files, kinds, ARRAY_SIZE(kinds))
        for (int style = VISIBLE_AUTO; style <= VISIBLE_UUID; style++) {
            have(*files, ENV_ALL);
            struct grant all = {.id = "L1", .gres = open_gpus.at, .n_gres = 2};
            struct grant part = {.id = "L2", .gres = open_gpus.at + 1, .n_gres = 1};
            struct strv variables = {0};
            expect_ok(grant_environment(
                scratch, &part, (struct visibility){.style = style, .among = &all}, &variables));
            assert_string_not_equal(hidden(joined(variables)), "");
            wanted = ids("5");
            expect(hidden(joined(variables)), "");
        }
}
