/* `gres inventory --format`: what it prints must read back as the same GRES. */
#include "launcher/show/export.h"
#include "tests/unit/support.h"

#define NODE "pack:2 core:4 pu:1"
#define SLICE "Name=gpu Type=1g.5gb MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap"

static const char *exported(const struct inventory *inventory)
{
    struct strv lines = export_gres_conf(scratch, inventory);
    return strv_join(scratch, &lines, "\n");
}

TEST(slurm_reads_back_the_same)
{
    static const char *const confs[] = {
        "Name=gpu File=/dev/nvidia[0-1] Cores=0-1\nName=shard Count=5\nName=tape Count=2K",
        SLICE "[21-22] Cores=4-7\n" SLICE "[30-31] Cores=4-7\nName=shard Count=6",
        "Name=gpu Type=mi210 File=/dev/dri/renderD128 Flags=amd_gpu_env Links=-1,0\n"
        "Name=disk Type=ssd Count=3\nName=disk Type=hdd Count=4",
    };
    struct inventory_query query = {.directory = "back", .node = "n1", .topology = NODE};
    struct inventory back;

    EACH (conf, confs, ARRAY_SIZE(confs)) {
        struct inventory inventory = inventory_of(*conf, NODE);
        struct strv lines = export_gres_conf(scratch, &inventory);
        put_file("back/gres.conf", exported(&inventory));
        put_file("back/slurm.conf", format("%s\n%s\n", after_prefix(lines.at[1], "#"),
                                           after_prefix(lines.at[2], "#")));
        expect_ok(inventory_build(scratch, &query, &back, &problem));
        expect(gres_text(back.gres.at, back.gres.n),
               gres_text(inventory.gres.at, inventory.gres.n));
        expect(or_else(back.gres.at[0].links, ""), or_else(inventory.gres.at[0].links, ""));
        assert_int_equal(back.gres.at[0].env, inventory.gres.at[0].env);
    }
}

TEST(discovered_cores_become_whole_sockets)
{
    struct inventory inventory = inventory_of("Name=gpu File=/dev/dri/renderD128", NODE);
    struct gres *gpu = inventory.gres.at;

    gpu->cores = ids("4-5");
    gpu->env = 0;
    strv_add(scratch, &gpu->files, "/dev/dri/card0");
    expect(strrchr(exported(&inventory), '\n'),
           "\nNodeName=n1 Name=gpu File=/dev/dri/renderD128 Cores=4-7 Flags=no_gpu_env");
}

TEST(maui_gets_a_key_for_each_name)
{
    struct inventory inventory =
        inventory_of("Name=gpu Type=a File=/dev/nvidia0\nName=gpu Type=b File=/dev/nvidia1\n"
                     "Name=tape Count=4",
                     NODE);

    expect(export_maui(scratch, &inventory), "NODECFG[n1] GRES=gpu:2 GRES=tape:4");
    inventory = inventory_of(
        "Name=a Count=1\nName=b Count=2\nName=c Count=3\nName=gpu File=/dev/nvidia[0-3]", NODE);
    expect(export_maui(scratch, &inventory), "NODECFG[n1] GRES=gpu:4 GRES=a:1 GRES=b:2");
}
