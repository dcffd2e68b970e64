/* What `gres check` finds in gres.conf, slurm.conf, the controller's answer and maui.cfg. */
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

#include "launcher/check/checks.h"
#include "launcher/show/finding_list.h"

/* The kernel numbers a core's threads 8 apart: socket 0 has CPUs 0-3,8-11. */
#define NODE "pack:2 core:4 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"
#define GPU0 "Name=gpu File=/dev/nvidia0 "
#define GPU1 "\nName=gpu File=/dev/nvidia1 "
#define CAP ",/dev/nvidia-caps/nvidia-cap"
#define SLICE "Name=gpu MultipleFiles=/dev/nvidia0" CAP

static struct findings found;

static struct findings *fresh(void)
{
    found = (struct findings){.pool = scratch};
    return &found;
}

static const char *codes(void)
{
    return finding_codes(&found);
}

static const char *drawn(void)
{
    struct screen screen = {.text = {.pool = scratch}};

    findings_draw(&screen, &found);
    return text_get(&screen.text);
}

/* The node's line is line 2. */
static struct inventory under_slurm(const char *node_settings, const char *gres_conf)
{
    struct inventory_query query = {.directory = "s", .node = "n1", .topology = NODE};
    struct inventory inventory;

    put_file("s/slurm.conf",
             format("GresTypes=gpu,shard,tape,fpga\nNodeName=n1 %s\n", node_settings));
    put_file("s/gres.conf", gres_conf);
    expect_ok(inventory_build(scratch, &query, &inventory, &problem));
    return inventory;
}

static const char *judge_cores(struct inventory inventory, const char *policy_text)
{
    struct policy policy;

    expect_ok(policy_of(policy_text, &policy));
    check_cores(fresh(), &inventory, &policy);
    return codes();
}

static const char *two_gpus(const char *gres_conf)
{
    return judge_cores(under_slurm("Gres=gpu:2", gres_conf), "");
}

TEST(cores_against_sockets)
{
    static const struct example examples[] = {
        {GPU0 "Cores=0-3" GPU1 "Cores=4-7", ""},
        {GPU0 "Cores=0-7" GPU1 "Cores=0-7", ""},
        {GPU0 GPU1, ""},
        {GPU0 "Cores=0-3" GPU1 "Cores=0-3", "N:cores-unbound"},
        {GPU0 "Cores=0-3" GPU1 "Cores=4-5", "W:cores-partial@2 W:cores-unbound@2"},
        {GPU0 "Cores=0-5" GPU1 "Cores=4-7", "W:cores-cross@1"},
        {GPU0 "Cores=0-3" GPU1 "Cores=4-99", "E:cores-beyond@2"},
        {GPU0 "Cores=0-3,8-11" GPU1 "Cores=4-7", "E:cores-threads@1"},
    };
    expect_each(two_gpus, examples);
}

TEST(findings_name_the_cores_and_the_fix)
{
    two_gpus(GPU0 "Cores=0-3" GPU1 "Cores=4-5");
    expect(found.at[0].fix, "write Cores=4-7");
    expect(found.at[1].cause, "no GRES is bound to cores 6-7");

    two_gpus(GPU0 "Cores=0-3" GPU1 "Cores=4-7,12-15");
    assert_non_null(strstr(found.at[0].fix, "write Cores=4-7;"));
    /* Slurm's own CPU numbers. */
    two_gpus(GPU0 "Cores=0-3" GPU1 "Cores=8-15");
    assert_non_null(strstr(found.at[0].fix, "write Cores=4-7;"));
}

TEST(kernel_numbers_that_alternate_between_sockets)
{
    struct inventory inventory =
        inventory_of(GPU0 "Cores=0,2" GPU1 "Cores=1,3", "pack:2 core:2 pu:1(indexes=0,2,1,3)");

    expect(judge_cores(inventory, ""), "W:cores-threads@1 W:cores-threads@2");
    assert_non_null(strstr(found.at[1].fix, "write Cores=2-3;"));
}

TEST(one_mistake_on_many_lines_is_one_finding)
{
    expect(two_gpus(GPU0 "Cores=0-5" GPU1 "Cores=0-5"), "W:cores-cross@1 W:cores-unbound@1");
    assert_non_null(strstr(drawn(), "warning: s/gres.conf:1: Cores=0-5 crosses sockets 0-1"));
    assert_non_null(strstr(drawn(), "(also line 2)\n  fix: "));
}

TEST(leases_may_split_a_socket)
{
    expect(judge_cores(inventory_of(GPU0 "Cores=0-1" GPU1 "Cores=2-3", NODE), ""),
           "N:cores-unbound");
}

TEST(cores_against_the_hardware)
{
    struct inventory inventory = under_slurm("Gres=gpu:2", GPU0 "Cores=0-3" GPU1 "Cores=4-7");

    inventory.gres.at[0].local_cores = ids("2-3");
    inventory.gres.at[1].local_cores = ids("0-1");
    expect(judge_cores(inventory, ""), "W:cores-locality@2");
    expect(found.at[0].fix, "write Cores=0-3");
    expect(judge_cores(under_slurm("Sockets=1 CoresPerSocket=8", ""), ""), "W:geometry@2");
}

static const char *shared(const char *policy)
{
    return judge_cores(inventory_of(GPU0 "Cores=0-3" GPU1 "Cores=4-7", NODE), policy);
}

TEST(shared_cores)
{
    static const struct example examples[] = {
        {"SharedCores=1/socket", ""},
        {"SharedCores=3-4", ""},
        {"\nSharedCores=0-1", "W:shared-one-socket@2"},
        {"SharedCores=3-4,20", "W:shared-range@1"},
        {"SharedCores=4/socket", "W:shared-range@1"},
        {"SharedCores=unbound", "W:shared-range@1"},
    };
    expect_each(shared, examples);
    expect(judge_cores(inventory_of(GPU0 "Cores=0-3", NODE), "SharedCores=unbound"), "");
    expect(
        judge_cores(inventory_of(GPU0 "Cores=0-2" GPU1 "Cores=4-6", NODE), "SharedCores=unbound"),
        "");
}

TEST(shared_cores_that_slurm_hands_out)
{
    expect(judge_cores(under_slurm("ThreadsPerCore=2", ""), "SharedCores=1/socket"),
           "W:shared-overlap@1");
    assert_non_null(strstr(found.at[0].fix, "CpuSpecList=0-1,8-9 "));
    expect(judge_cores(under_slurm("ThreadsPerCore=2 CpuSpecList=0-1,8-9", ""),
                       "SharedCores=1/socket"),
           "");
}

/* "slurm.conf's Gres=|gres.conf" */
static const char *counts(const char *input)
{
    const char *bar = strchr(input, '|');
    struct inventory inventory =
        under_slurm(format("Gres=%.*s", (int)(bar - input), input), bar + 1);

    check_counts(fresh(), &inventory);
    return codes();
}

TEST(counts_and_types)
{
    static const struct example examples[] = {
        {"gpu:2,shard:8,tape:9|" GPU0 GPU1 "\nName=tape Flags=CountOnly", ""},
        {"gpu:3|" GPU0 GPU1, "E:count-differs@2"},
        {"gpu:1|\n\n" GPU0 GPU1, "W:count-differs@4"},
        {"gpu:a100:1|" GPU0 "Type=A100", ""},
        {"gpu:1|" GPU0 "Type=a100", "N:type-erased@2"},
        {"gpu:a100:1|" GPU0 "Type=v100", "E:count-differs@2 W:type-differs@1"},
        {"fpga:2|Name=fpga File=/dev/fpga0", "E:count-differs@2"},
        {"tape:4|Name=tape Count=3", "W:count-differs@1"},
        {"disk:4|", "E:gres-types@2"},
        {"tape:1|Name=fpga File=/dev/fpga0", "W:type-differs@1"},
        {"gpu:2|Name=gpu Count=2", "E:gpu-no-file@1"},
        {"gpu:2|", "E:count-differs@2"},
    };
    expect_each(counts, examples);
}

static const char *controller(const char *gres)
{
    struct inventory inventory = under_slurm("Gres=gpu:a100:2,shard:4,tape:2048",
                                             GPU0 "Type=a100 Cores=0-3" GPU1 "Type=a100 Cores=4-7");

    check_controller(
        fresh(), &inventory,
        format("NodeName=n1 Arch=x86_64\n   Gres=%s\n   GresDrain=N/A\n   Reason=Gres=x:1\n",
               gres));
    return codes();
}

TEST(the_controller_against_the_files)
{
    static const struct example examples[] = {
        {"gpu:a100:2(S:0-1),shard:4,tape:2048", ""},
        {"tape:2K,shard:a100:4(S:0-1),gpu:a100:1(S:0),gpu:a100:1(S:1)", ""},
        {"gpu:a100:2(S:0,1),shard:4,tape:no_consume:2K", ""},
        {"gpu:a100:2,shard:4,tape:2K", "W:controller-sockets@2"},
        {"gpu:a100:2(S:1),shard:4,tape:2K", "W:controller-sockets@2"},
        {"gpu:a100:3(S:0-1),shard:4,tape:2K", "W:controller-gres@2"},
        {"gpu:a100:2(S:0-1),shard:4,tape:2K,fpga:1", "W:controller-gres@2"},
        {"(null)", "W:controller-gres@2"},
        {"gpu:a100:2(S:0", "N:controller-unread"},
    };
    expect_each(controller, examples);
}

static const char *files(const char *gres_conf)
{
    struct inventory inventory = inventory_of(gres_conf, NODE);

    check_files(fresh(), &inventory, /* here = */ false);
    return codes();
}

TEST(files_as_written)
{
    static const struct example examples[] = {
        {SLICE "21" CAP "22\n" SLICE "30" CAP "31" GPU1 "\nName=shard Count=6", ""},
        {SLICE "21" CAP "22\n" SLICE "21" CAP "23", ""}, /* two compute instances */
        {SLICE "21" CAP "22\n" SLICE "30" CAP "22", "W:file-repeated@2"},
        {GPU0 "\n" SLICE "21" CAP "22", "W:file-repeated@2"},
        {SLICE "21", "W:mig-capability@1"},
        {SLICE "22" CAP "23", "W:mig-capability@1"},
        {"Name=gpu MultipleFiles=" CAP "21" CAP "22", "W:mig-parent@1"},
        {GPU0 "\nName=nic File=/dev/nvidia0", "W:file-repeated@2"},
        {"Name=gpu File=/dev/null", "E:file-common@1"},
        {"Name=gpu File=/dev/nvidia*", "E:file-name@1"},
        {"Name=gpu File=/dev/nvidia{0..3}", "E:file-name@1"},
        {"Name=gpu File='/dev/nvidia0'", "E:file-name@1"},
        {"Name=gpu File=/dev/nvidia0,1", "E:file-name@1"},
    };
    expect_each(files, examples);
}

TEST(files_on_disk)
{
    assert_int_equal(symlink("/dev/zero", "first") | symlink("/dev/zero", "second") |
                         symlink("/dev/null", "other"),
                     0);
    put_file("plain", "");
    struct inventory inventory = inventory_of(
        format("Name=a File=%s\nName=b File=%s\nName=c File=%s\nName=d File=%s\nName=gpu "
               "File=/dev/nvidia240",
               absolute("first"), absolute("second"), absolute("other"), absolute("plain")),
        NODE);

    check_files(fresh(), &inventory, /* here = */ true);
    expect(codes(), "W:file-no-device@4 E:file-missing@5 W:file-repeated@2");
    /* The driver lists it, so gresd will create it. */
    gres_list_find(&inventory.gres, "gpu", 0)->pci = "0000:01:00.0";
    check_files(fresh(), &inventory, /* here = */ true);
    expect(codes(), "W:file-no-device@4 W:file-repeated@2");
}

TEST(gpus_that_are_no_gres)
{
    struct inventory both = inventory_of(GPU0 GPU1, NODE), one = inventory_of(GPU0, NODE);

    check_unlisted(fresh(), &both, &both.gres);
    expect(codes(), "");
    check_unlisted(fresh(), &one, &both.gres);
    assert_true(ends_with(found.at[0].cause, ": /dev/nvidia1"));
}

static const char *maui(const char *text)
{
    struct inventory inventory = inventory_of(GPU0 GPU1 "\nName=tape Count=8", NODE);

    check_maui(fresh(), &inventory,
               &(struct file){.path = "maui.cfg", .data = text, .size = strlen(text)});
    return codes();
}

TEST(maui_cfg)
{
    static const struct example examples[] = {
        {"SERVERHOST head\nNODECFG[n1] GRES=gpu:2 MAXJOB=4 GRES=tape:8\nNODECFG[n10] GRES=gpu:9",
         ""},
        {"\xef\xbb\xbfnodecfg[N1.example.org]\tresources=gpu:2,tape:010 # octal\r\n", ""},
        {"NODECFG[n1] GRES=gpu:2 \\\n GRES=tape:8", ""},
        {"NODECFG[n1] GRES=gpu:2,tape:8", "W:maui-comma@1 W:maui-missing"},
        {"NODECFG[n1] GRES=gpu:4\nNODECFG[n1] GRES=tape:2", "E:maui-count@1 W:maui-count@2"},
        {"NODECFG[n1] GRES=gpu GRES=tape:8", "E:maui-count@1"},
        {"NODECFG[n1] RESOURCES=gpu:2,tape:8,matlab:1", "W:maui-unknown@1"},
        {"NODECFG[n1] RESOURCES=gpu:2,tape:8\nNODECFG[n2] RESOURCES=a:1,b:1", "E:maui-names@2"},
        {"NODECFG[DEFAULT] GRES=gpu:2\nNODECFG[n1] GRES=tape:8", "W:maui-default@1 W:maui-missing"},
        {"NODECFG[n1] GRES=gpu:a100:2 GRES=tape:8", "E:maui-syntax@1 W:maui-missing"},
        {"NODECFG[n1] GRES = gpu:2 GRES=tape:8", "E:maui-syntax@1 W:maui-missing"},
        {"#NODECFG[n1] GRES=gpu:2", "W:maui-missing W:maui-missing"},
    };
    expect_each(maui, examples);

    maui("NODECFG[n2] GRES=a:1,b:2");
    expect(found.at[0].cause, "Maui reads only the first item of GRES=a:1,b:2, and loses b:2");
    expect(found.at[0].fix, "write GRES=a:1 GRES=b:2");
}

TEST(an_error_becomes_place_cause_and_fix)
{
    finding_add(fresh(), SEVERITY_NOTE, "first", NOWHERE, "\033[2J");
    finding_fix(&found, "none");
    finding_from_text(&found, SEVERITY_ERROR, "x", "/etc/a.conf:12: it is bad; mend it", "unused");
    finding_from_text(&found, SEVERITY_ERROR, "x", "cannot read b: gone", "put it back");
    expect(drawn(), "error: /etc/a.conf:12: it is bad\n  fix: mend it\n"
                    "error: cannot read b: gone\n  fix: put it back\n"
                    "note: ?[2J\n  fix: none\n");
    assert_int_equal(findings_count(&found, SEVERITY_ERROR), 2);
}
