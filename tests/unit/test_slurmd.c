/* What `slurmd -G` prints, in the shapes of Slurm 22.05 to 25.05. */
#include "tests/unit/support.h"

#include "launcher/inventory/slurmd.h"

static struct gres_list list;

static const char *parse(const char *output)
{
    return slurmd_parse(scratch, output, &list, &problem) < 0 ? NULL : gres_text(list.at, list.n);
}

TEST(indexes_are_in_line_order)
{
    static const struct example examples[] = {
        {"slurmd: gpu/nvml: 2 GPU system device(s) detected\n"
         "slurmd: Gres Name=gpu Type=a Count=1 Index=3 ID=1 File=/d3 Cores=4-7 CoreCnt=16 "
         "Links=-1,0 Flags=HAS_FILE,HAS_TYPE,ENV_NVML\n"
         "slurmd: Gres Name=gpu Type=b Count=1 Index=0 ID=1 File=/d0 Links=0,-1 Flags=HAS_FILE\n",
         "gpu0:a=/d3@4-7 gpu1:b=/d0"},
        {"[2030-01-02T03:04:05.678] Gres Name=gpu Type=(null) Count=2 Index=0 ID=1 File=/d[4-5] "
         "Links=(null) Flags=HAS_FILE\r\n",
         "gpu0=/d4 gpu1=/d5"},
        {"Gres Name=gpu Type=1g.5gb Count=1 Index=13 ID=1 File=/d0,/cap12,/cap13 (null)\n"
         "Gres Name=gpu Type=1g.5gb Count=1 Index=22 ID=1 File=/d0,/cap21,/cap22 (null)\n",
         "gpu0:1g.5gb=/d0,/cap12,/cap13 gpu1:1g.5gb=/d0,/cap21,/cap22"},
        {"Gres Name=disk Type=(null) Count=490 ID=2 Links=(null) Flags=CountOnly\n"
         "Gres Name=seat Type=(null) Count=0 ID=3 Links=(null) Flags=CountOnly\n",
         "disk*490"},
        {"Gres Name=shard Type=a Count=0 File=/d1\nGres Name=gpu Type=a Count=1 File=/d1\n"
         "Gres Name=shard Type=a Count=4 File=/d0\nGres Name=gpu Type=a Count=1 File=/d0\n",
         "gpu0:a=/d1 gpu1:a=/d0 shard1:a*4=/d0"},
        /* 26.11 has no line for the shards of a GPU that has none. */
        {"Gres Name=gpu Type=a Count=1 File=/d0\n"
         "Gres Name=shard Type=b Count=4 File=/d1\nGres Name=gpu Type=b Count=1 File=/d1\n",
         "gpu0:a=/d0 gpu1:b=/d1 shard1:b*4=/d1"},
        {"Gres Name=GPU Count=1\nGres Name=shard Count=4\n", "GPU"},
    };
    expect_each(parse, examples);
}

TEST(flags_and_links)
{
    expect(parse("Gres Name=gpu Count=1 File=/a Links=-1,2 Flags=HAS_FILE,ENV_RSMI,ENV_OPENCL\n"
                 "Gres Name=gpu Count=1 File=/b Links=(null)\n"),
           "gpu0=/a gpu1=/b");
    assert_int_equal(list.at[0].env, ENV_AMD | ENV_OPENCL);
    expect(list.at[0].links, "-1,2");
    assert_int_equal(list.at[1].env, ENV_ALL);
    assert_null(list.at[1].links);
}

TEST(what_cannot_be_understood_is_refused)
{
    static const struct example examples[] = {
        {"", FAILS "listed no GRES"},
        {"GRES[gpu] Type:a Count:1 Links:-1 File:/d0 UniqueId:(null)\n", FAILS "listed no GRES"},
        {"Gres Name=gpu Type=a Cou", FAILS "no name or count"},
        {"Gres Name=gpu Count=3 File=/d[0-1]\n", FAILS "2 files but another count"},
        {"Gres Name=gpu Count=2 File=/d[0-", FAILS "bad bracket"},
        {"Gres Name=gpu Count=1 File=/d0\nGres Name=gpu Count=1 File=/d0\n", FAILS "already"},
        {"Gres Name=shard Count=2 File=/d0\nGres Name=gpu Count=1 File=/d0\n"
         "Gres Name=shard Count=4 File=/d0\n",
         FAILS "slurmd -G: it lists shard twice for /d0"},
    };
    expect_each(parse, examples);
}

TEST(odd_cores_do_not_stop_it_as_they_do_not_stop_slurmd)
{
    expect(parse("Gres Name=gpu Count=1 File=/a Cores=7-4 CoreCnt=8\n"
                 "Gres Name=gpu Count=1 File=/b Cores=[0-3] CoreCnt=8\n"),
           "gpu0=/a gpu1=/b@0-3");
}

TEST(a_slice_in_pieces_is_refused)
{
    expect(parse("Gres Name=gpu Count=1 File=/dev/nvidia0\n"
                 "Gres Name=gpu Count=1 File=/dev/nvidia-caps/nvidia-cap12\n"),
           FAILS "nvidia-cap12 as a GPU of its own");
}
