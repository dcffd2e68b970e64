/* slurm.conf, and gres.conf merged with it. The orders and refusals are those of slurmd 24.11. */
#include "tests/unit/support.h"

#define GEOMETRY "Sockets=2 CoresPerSocket=4 ThreadsPerCore=2"

static struct inventory inventory;

static const char *build(struct inventory_query query)
{
    if (inventory_build(scratch, &query, &inventory, &problem) < 0)
        return NULL;
    return gres_text(inventory.gres.at, inventory.gres.n);
}

static const char *read_conf(const char *slurm_conf)
{
    put_file("etc/slurm.conf", slurm_conf);
    return build((struct inventory_query){
        .directory = "etc", .node = "n1", .topology = "pack:2 core:4 pu:2"});
}

static const char *with_gres(const char *list)
{
    return read_conf(format("GresTypes=shard,gpu,seat,fpga\nNodeName=n1 Gres=%s", list));
}

TEST(gres_decides_number_and_order)
{
    static const struct example examples[] = {
        {"gpu:b:1,gpu:a:3", "gpu0:b=/d2 gpu1:a=/d3 gpu2:a=/d0 gpu3:a=/d1"},
        {"gpu:4", "gpu0=/d2 gpu1=/d3 gpu2=/d0 gpu3=/d1"},
        {"gpu:A:2", "gpu0:a=/d3 gpu1:a=/d0"},
        {"gpu:b:9,gpu:c:1", "gpu0:b=/d2"},
        {"gpu:a,gpu:b,gpu:a", "gpu0:a=/d3 gpu1:a=/d0 gpu2:b=/d2"},
        {"gpu:a:0,gpu:b:1,gpu:a:1", "gpu0:a=/d3 gpu1:b=/d2"},
        {"gpu:b:1(S:0),gpu:a:1(S:0,1)", "gpu0:b=/d2 gpu1:a=/d3"},
        {"gpu:0", ""},
        {"GPU:2", ""},
        {"gres:gpu:2,other:x:y:z,gpu", "gpu0=/d2"},
        {"seat:x:2,seat:y:1K,fpga:1", "fpga seat:x*2 seat:y*1024"},
        {"gpu:2,shard:5", "gpu0=/d2 gpu1=/d3 shard0*2=/d2 shard1*3=/d3"},
        {"gpu:a:1,gpu:1", FAILS "slurm.conf:2: Gres= has gpu both with and without a type"},
        {"gpu:a:b:c", FAILS "slurm.conf:2: 'gpu:a:b:c' is not a GRES list"},
        {"shard:2", FAILS "slurm.conf:2: there is shard but no GPU"},
    };
    put_file("etc/gres.conf", "NodeName=n1 Name=gpu Type=a File=/d[0-1]\n"
                              "Name=gpu Type=b File=/d2\n"
                              "Name=gpu Type=a File=/d3\n"
                              "Name=unlisted File=/u\n");
    expect_each(with_gres, examples);
}

TEST(counts_are_cut_or_filled)
{
    put_file("etc/gres.conf", "Name=seat Count=4\nName=fpga File=/f\n"
                              "Name=gpu File=/d[0-1]\nName=shard File=/d[0-1] Count=8");
    expect(with_gres("seat:3,fpga:3"), "fpga0=/f fpga*2 seat*3");
    expect(with_gres("seat:no_consume:6"), "seat*6");
    assert_true(inventory.gres.at[0].no_consume);
    expect(with_gres("gpu:2,shard:4"), "gpu0=/d0 gpu1=/d1 shard0*2=/d0 shard1*2=/d1");
    expect(with_gres("gpu:2,shard:9"), FAILS "shard has several counts");
}

TEST(gres_types)
{
    expect(read_conf("GresTypes=seat\nNodeName=n1 Gres=seat:2,gpu:1"), "seat*2");
    expect(read_conf("GresTypes=mps\nNodeName=n1"), FAILS "slurm.conf: GresTypes= has mps but not");
    put_file("etc/gres.conf", "broken");
    expect(read_conf("NodeName=n1 Gres=gpu:1"), "");
    expect(read_conf("GresTypes=gpu\nNodeName=n1"), FAILS "gres.conf:1: expected Key=Value");
}

TEST(mistakes_that_slurmd_passes_over_are_warnings)
{
    put_file("etc/gres.conf", "NodeName=x[2-1] Name=gpu File=/x\n"
                              "AutoDetect=none\n"
                              "Name=gpu File=/a Cores=7-4\n");
    expect(with_gres("gpu:2"), "gpu0=/a");

    const struct strv *warnings = &inventory.gres_conf.warnings;
    assert_int_equal(warnings->n, 3);
    assert_non_null(after_prefix(warnings->at[0], "etc/gres.conf:1: 'x[2-1]' has a bad bracket"));
    assert_non_null(after_prefix(warnings->at[1], "etc/gres.conf:2: AutoDetect=none is unknown"));
    assert_non_null(after_prefix(warnings->at[2], "etc/gres.conf:3: Cores=7-4 is not a list"));
}

TEST(a_line_that_is_skipped_is_the_first_cause)
{
    put_file("etc/gres.conf", "NodeName=n[1 Name=gpu File=/a\nName=shard Count=2");
    expect(with_gres("gpu:1,shard:2"), FAILS "gres.conf:1: 'n[1' has a bad bracket");
    assert_non_null(after_prefix(problem.text, "etc/gres.conf:1:"));
    assert_non_null(strstr(problem.text, "gres.conf:2: there is shard but no GPU"));

    put_file("etc/gres.conf", "NodeName=n[1 Name=gpu File=/a\nName=gpu File=/b Count=2");
    expect(with_gres("gpu:1"), FAILS "gres.conf:1: 'n[1' has a bad bracket");
}

static const char *two_gpus_by(const char *gres_conf)
{
    put_file("etc/gres.conf", gres_conf);
    return with_gres("gpu:2");
}

TEST(only_an_unknown_key_that_could_name_a_device_stops_the_node)
{
    static const struct example examples[] = {
        {"Name=gpu File=/d[0-1] ChunkSizes=1,2 ChunkOrder=1,0 DmemRegion=off", "gpu0=/d0 gpu1=/d1"},
        {"Name=gpu File=/d[0-1] PowerCap=300", "gpu0=/d0 gpu1=/d1"},
        {"Verbose=yes\nName=gpu File=/d[0-1]", "gpu0=/d0 gpu1=/d1"},
        {"NodeName=n2 Name=gpu Path=/dev/x\nName=gpu File=/d[0-1]", "gpu0=/d0 gpu1=/d1"},
        {"Name=gpu File=/d[0-1] Path=/dev/x", FAILS "gres.conf:1: Path= is not a key"},
        {"Name=gpu File=/d[0-1] MoreFiles=x", FAILS "gres.conf:1: MoreFiles= is not a key"},
        {"Nodes=n1 Name=gpu File=/d[0-1]", FAILS "gres.conf:1: Nodes= is not a key"},
    };
    expect_each(two_gpus_by, examples);
    (void)two_gpus_by(examples[1].input);
    expect(joined(inventory.gres_conf.warnings),
           "etc/gres.conf:1: PowerCap= is not a key of gres.conf; see gres.conf(5)");
}

TEST(gpus_with_uuids_may_leave_no_gap)
{
    expect(two_gpus_by("Name=gpu File=/d0 UUID=GPU-a\nName=gpu File=/d1 UUID=GPU-b"),
           "gpu0=/d0 gpu1=/d1");
    expect(inventory.gres.at[1].uuid, "GPU-b");
    expect(two_gpus_by("Name=gpu File=/d1 UUID=GPU-b"),
           FAILS "slurm.conf:2: gres.conf lists 1 gpu, and slurm.conf counts 2");
    expect(two_gpus_by("Name=gpu File=/d[0-1] UUID=GPU-a"), FAILS "UUID= names one device");
}

static const char *shards_by_type(const char *lines, const char *counts)
{
    put_file("etc/gres.conf", format("Name=gpu Type=t4 File=/d0\nName=gpu Type=a100 File=/d[1-2]\n"
                                     "Name=gpu Type=a10 File=/d3\n%s",
                                     lines));
    const char *all = with_gres(format("gpu:t4:1,gpu:a100:2,gpu:a10:1,%s", counts));
    return all ? strstr(all, "shard") : NULL;
}

TEST(shards_with_a_type_are_counted_for_each_gpu)
{
    expect(shards_by_type("Name=shard Type=A100 Count=6", "shard:a100:12"),
           "shard1:a100*6=/d1 shard2:a100*6=/d2");
    expect(shards_by_type("Name=shard Type=a10 Count=2\nName=shard Type=a100 Count=6", "shard:14"),
           "shard1:a100*6=/d1 shard2:a100*6=/d2 shard3:a10*2=/d3");
    expect(shards_by_type("Name=shard Type=t4 Count=2\nName=shard Type=T4 Count=2", "shard:4"),
           FAILS "gres.conf:5: shard of Type=T4 is already counted on line 4");
    /* Only an older Slurm's reading adds up. */
    expect(shards_by_type("Name=shard Type=a100 Count=8", "shard:a100:8"),
           "shard0:t4*2=/d0 shard1:a100*2=/d1 shard2:a100*2=/d2 shard3:a10*2=/d3");
}

TEST(amd_gpus_and_tpus_are_detected)
{
    const char *tpus = "GresTypes=tpu\nNodeName=n1 Gres=tpu:1";

    expect(two_gpus_by("AutoDetect=amd"), FAILS "AutoDetect=amd: only slurmd -G knows");
    put_file("etc/gres.conf", "Name=tpu File=/t");
    expect(read_conf(tpus), FAILS "slurm.conf:2: AutoDetect=tpu: only slurmd -G knows");
    put_file("etc/gres.conf", "AutoDetect=off\nName=tpu File=/t");
    expect(read_conf(tpus), "tpu0=/t");
}

TEST(autodetect_needs_slurmd_only_for_gpus)
{
    put_file("etc/gres.conf", "AutoDetect=nvml\nName=gpu File=/a");
    expect(with_gres("gpu:1"), FAILS "gres.conf:1: AutoDetect=nvml: only slurmd -G knows");
    expect(with_gres("seat:2"), "seat*2");
    put_file("etc/gres.conf", "NodeName=n1 AutoDetect=OFF Name=gpu File=/a\nAutoDetect=nvml");
    expect(with_gres("gpu:1"), "gpu0=/a");
}

static const char *node_of(const char *lines)
{
    const char *gres = read_conf(format("GresTypes=seat\n%s", lines));
    return gres ? format("%s %s", inventory.node, gres) : NULL;
}

TEST(finding_the_node)
{
    static const struct example examples[] = {
        {"NodeName=n[2-3] Gres=seat:2\nnodename = n[0-1] gres=seat:3", "n1 seat*3"},
        {"NodeName=DEFAULT Gres=seat:2\nNodeName=default CPUs=4\nNodeName=n1", "n1 seat*2"},
        {"NodeName=DEFAULT Gres=seat:2\nNodeName=n1 Gres=seat:5", "n1 seat*5"},
        {"NodeName=n1\nNodeName=DEFAULT Gres=seat:2", "n1 "},
        {"NodeName=g[7-9] NodeHostname=n[0-2] Gres=seat:4", "g8 seat*4"},
        {"NodeName=g NodeHostname=n1 Gres=seat:4\nNodeName=n1 NodeHostname=h", "n1 "},
        {"NodeName=n0 Reason=\"fan \xe2\x80\x93 loud\"\nNodeName=n1 Gres=seat", "n1 seat"},
        {"JobCompLoc=\nsome words\nPartitionName=p Nodes=ALL\nNodeName=n1", "n1 "},
        {"NodeName=n0 Reason=5\"disk\nNodeName+=n1 Gres += seat:2", "n1 seat*2"},
        {"NodeName=n1 Gres=\"\" Sockets=0x2 CoresPerSocket=+04 CpuSpecList=all", "n1 "},
        {"NodeName=n2", FAILS "no NodeName= line has n1, so it is no Slurm node"},
        {"NodeName=n[1", FAILS "slurm.conf:2: 'n[1' has a bad bracket"},
        {"NodeName=\"n1 Gres=seat\"", FAILS "slurm.conf:2: the value of NodeName= holds another"},
        {"NodeName=n1 Sockets=two", FAILS "slurm.conf:2: Sockets=two is not a number"},
    };
    expect_each(node_of, examples);
}

TEST(gres_conf_goes_by_node_name_and_not_by_host_name)
{
    put_file("etc/gres.conf", "NodeName=n1 Name=gpu File=/host\nNodeName=g Name=gpu File=/node");
    expect(read_conf("GresTypes=gpu\nNodeName=g NodeHostname=n1 Gres=gpu"), "gpu0=/node");
}

TEST(include_with_the_cluster_name)
{
    put_file("etc/nodes-east.conf", "\xef\xbb\xbf\r\nNodeName=n1 \\\r\n Gres=seat:7\r\n");
    put_file("etc/east/east.conf", "Include nodes-%c.conf");
    expect(node_of("Include *.conf"), FAILS "slurm.conf:2: Slurm does not expand the *");
    expect(node_of("ClusterName=East\nInclude %c/%c.conf"), "n1 seat*7");
    expect(inventory.slurm.place.path, "etc/nodes-east.conf");
    assert_int_equal(inventory.slurm.place.line, 2);
}

TEST(configless_cache_is_the_last_resort)
{
    struct inventory_query query = {
        .slurm = true, .node = "n1", .topology = "core:1 pu:1", .root = absolute("root")};

    expect(build(query), FAILS "could not ask Slurm: there is no slurm.conf");
    put_file("root/run/slurm/conf/slurm.conf", "GresTypes=gpu\nNodeName=n1 Gres=gpu");
    put_file("root/run/slurm/conf/gres.conf", "Name=gpu File=/cached");
    expect(build(query), "gpu0=/cached");
    put_file("root/etc/slurm/slurm.conf", "GresTypes=seat\nNodeName=n1 Gres=seat");
    expect(build(query), "seat");
    query.tools.slurm_conf = "root/run/slurm/conf/slurm.conf";
    expect(build(query), "gpu0=/cached");
}

static const char *reserved(const char *keys)
{
    return read_conf(format("NodeName=n1 " GEOMETRY " %s", keys))
               ? ids_text(inventory.reserved_cores)
               : NULL;
}

TEST(reserved_cores)
{
    static const struct example examples[] = {
        {"", ""},
        {"CoreSpecCount=1", "7"},
        {"CoreSpecCount=3", "3,6-7"},
        {"CpuSpecList=0-1,9", "0,4"},
        {"CpuSpecList=0-1 CoreSpecCount=1", "0"},
        {"CoreSpecCount=3\nSchedulerParameters=bf_continue,spec_cores_first", "0-1,4"},
    };
    expect_each(reserved, examples);
}

TEST(another_node_gets_the_topology_of_its_line)
{
    put_file("etc/gres.conf", "Name=gpu File=/a Cores=9-11");
    put_file("etc/slurm.conf", "GresTypes=gpu\nNodeName=far Boards=2 SocketsPerBoard=2 "
                               "CoresPerSocket=3 ThreadsPerCore=2 Gres=gpu");
    expect(build((struct inventory_query){.directory = "etc", .node = "far"}), "gpu0=/a@9-11");
    expect(ids_text(inventory.gres.at[0].cpus), "18-23");
    expect(inventory_summary(scratch, &inventory, true), "gpu:1(S:3)");
}

static const char *geometry_of(const char *settings)
{
    put_file("etc/slurm.conf", format("NodeName=far %s", settings));
    if (!build((struct inventory_query){.directory = "etc", .node = "far"}))
        return NULL;
    return format("%d sockets, %zu cores", topology_count_sockets(&inventory.topology),
                  inventory.topology.n_cores);
}

TEST(what_its_line_lacks_follows_from_its_cpus)
{
    static const struct example examples[] = {
        {"CPUs=48", "48 sockets, 48 cores"},
        {"CPUs=96 Sockets=2 ThreadsPerCore=2", "2 sockets, 48 cores"},
        {"CPUs=96 CoresPerSocket=12 ThreadsPerCore=2", "4 sockets, 48 cores"},
        {"CoresPerSocket=12", "1 sockets, 12 cores"},
        {"CPUs=4096", "4096 sockets, 4096 cores"},
        {"Sockets=4096 CoresPerSocket=2", FAILS "the limit of 4096 CPUs"},
    };
    expect_each(geometry_of, examples);
}

TEST(without_slurm_autodetect_needs_the_node)
{
    struct inventory_query query = {.directory = "etc", .topology = "core:1 pu:1"};

    put_file("etc/gres.conf", "AutoDetect=nvml\nName=shard Count=8");
    expect(build(query), FAILS "gres.conf:1: AutoDetect=nvml: only the drivers know");
    put_file("etc/gres.conf", "AutoDetect=nvlm");
    expect(build(query), FAILS "gres.conf:1: AutoDetect=nvlm is unknown");
}

TEST(whether_slurm_confines_its_steps)
{
    expect(read_conf("TaskPlugin=task/cgroup\nNodeName=n1"), "");
    assert_false(inventory.slurm_confines);
    put_file("etc/cgroup.conf", "constraindevices=YES");
    expect(read_conf("TaskPlugin=task/affinity,task/cgroup\nNodeName=n1"), "");
    assert_true(inventory.slurm_confines);
    expect(read_conf("TaskPlugin=task/affinity\nNodeName=n1"), "");
    assert_false(inventory.slurm_confines);

    const char *spellings[] = {"True", "1", "up", "\"yes\"", "no", "false", "0", "down"};
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        put_file("etc/cgroup.conf", format("ConstrainDevices=%s", spellings[i]));
        expect(read_conf("TaskPlugin=cgroup\nNodeName=n1"), "");
        assert_int_equal(inventory.slurm_confines, i < 4);
    }
}

TEST(paths_as_slurmd_expands_them)
{
    expect(read_conf("SlurmdPidFile=/run/%n/%h-%n.pid\nSlurmdSpoolDir=/spool/%n\nProlog=site.sh\n"
                     "Prolog=/p/*\nNodeName=n1"),
           "");
    assert_true(strv_has(&inventory.inputs, format("/run/n1/%s-%%n.pid", short_hostname(scratch))));
    expect(inventory.slurm_spool, "/spool/n1");
    expect(joined(inventory.slurm.prologs), "etc/site.sh /p/*");
}

static struct slurm_conf read_by_release(const char *lines, int release)
{
    struct slurm_conf slurm = {.node = "n1", .release = release};
    struct conf conf;

    put_file("slurm.conf", format("%s\nNodeName=n1", lines));
    expect_ok(conf_read(scratch, "slurm.conf", false, &conf, &problem));
    expect_ok(slurm_conf_parse(scratch, &conf, &slurm, &problem));
    return slurm;
}

TEST(logins_enter_alone_only_where_adoption_can_crash_and_adds_nothing)
{
    const char *counted = "JobAcctGatherType=jobacct_gather/cgroup";

    assert_true(read_by_release(counted, 2205).logins_enter_alone);
    assert_true(read_by_release(counted, 2411).logins_enter_alone);
    assert_false(read_by_release(counted, 2505).logins_enter_alone);
    assert_false(
        read_by_release("JobAcctGatherType=jobacct_gather/linux", 2411).logins_enter_alone);
    counted = format("%s\nLaunchParameters=use_interactive_step,ulimit_pam_adopt", counted);
    assert_false(read_by_release(counted, 2411).logins_enter_alone);
}

/* What a release makes of some lines: its prologs, and whether they run at allocation. */
static const char *prologs_of(const char *lines, int release)
{
    struct slurm_conf slurm = read_by_release(lines, release);

    return format("%s%s", joined(slurm.prologs), slurm.prolog_at_allocation ? "early" : "");
}

TEST(prologs_by_release)
{
    expect(prologs_of("Prolog=/a\nProlog=/b", 2311), "/b");
    expect(prologs_of("Prolog=/a\nProlog=/b", 2405), "/a /b");
    expect(prologs_of("PrologFlags=Serial,DeferBatch", 2411), "");
    expect(prologs_of("PrologFlags=DeferBatch", 2605), "early");
    expect(prologs_of("PrologFlags=nohold", 2205), "early");
    expect(prologs_of("PrologFlags=ForceRequeueOnFail", 2302), "early");
}

static const char *host_under(const char *lines, struct slurmd slurmd, const char *policy_name)
{
    put_file("root/etc/slurm/slurm.conf", format("GresTypes=seat\n%s", lines));
    const char *gres = build((struct inventory_query){.slurm = true,
                                                      .root = absolute("root"),
                                                      .topology = "pack:2 core:4 pu:2",
                                                      .slurmd = slurmd,
                                                      .own_node = policy_name});
    return gres ? format("%s %s", inventory.node, gres) : NULL;
}

TEST(this_host_is_found_as_slurmd_finds_it)
{
    const char *host = short_hostname(scratch);
    const char *swapped =
        format("NodeName=%s NodeHostname=far\nNodeName=g NodeHostname=%s", host, host);
    const char *several = "NodeName=localhost Gres=seat\nNodeName=q[1-2] Gres=seat:2";
    struct slurmd plain = {0}, named = {.name = "q2"};

    expect(host_under(swapped, plain, NULL), "g ");
    expect(host_under(several, plain, NULL), "localhost seat");
    expect(host_under("NodeName=g NodeHostname=localhost", plain, NULL), "g ");
    expect(host_under(several, named, NULL), "q2 seat*2");
    expect(host_under(several, named, "q1"), "q1 seat*2");
    expect(host_under(several, plain, "q3"), FAILS "no NodeName= line has q3");
    expect(host_under("NodeName=q1", plain, NULL), FAILS "start slurmd first if it has -N or -Z");
}

TEST(a_dynamic_node_has_its_line_from_slurmd)
{
    struct slurmd slurmd = {
        .kind = SLURMD_DYNAMIC, .name = "d1", .node_line = "Gres=seat:3 Feature=big"};

    expect(host_under("NodeName=DEFAULT CPUs=2\nNodeName=localhost", slurmd, NULL), "d1 seat*3");
    assert_true(inventory.slurm_threads == 2 && inventory.slurm_cores == 8);
    slurmd.node_line = "CPUs=4";
    expect(host_under("NodeName=DEFAULT Gres=seat", slurmd, NULL), "d1 seat");
    assert_true(inventory.slurm_threads == 1 && inventory.slurm_cores == 4);
    slurmd.node_line = "CPUs=many";
    expect(host_under("", slurmd, NULL), FAILS "slurmd --conf: CPUs=many");
}

TEST(slurm_under_a_prefix_has_its_files_there)
{
    put_file("root/opt/slurm/etc/slurm.conf", "NodeName=own NodeHostname=localhost");
    expect(host_under("NodeName=localhost", (struct slurmd){.program = "/opt/slurm/sbin/slurmd"},
                      NULL),
           "own ");
    expect(host_under("NodeName=localhost", (struct slurmd){.program = "/usr/sbin/slurmd"}, NULL),
           "localhost ");
}

TEST(lines_that_slurmd_dies_of_are_errors_under_autodetect_too)
{
    put_file("etc/gres.conf", "AutoDetect=nvml\nName=gpu\nName=gpu");
    expect(with_gres("gpu:2"), FAILS "gres.conf:3: gpu is already counted on line 2");
    assert_false(inventory.undetected);
}

TEST(a_pattern_in_an_include_of_gres_conf)
{
    put_file("etc/gres.conf", "Include gres.d/*\nName=gpu File=/a");
    expect(with_gres("gpu:1"), FAILS "gres.conf:1: Slurm does not expand the *");
    expect(with_gres("gpu:1\nDebugFlags=GLOB_SILENCE"), "gpu0=/a");
}

static const char *variables_of(const char *gres_conf)
{
    put_file("etc/gres.conf", gres_conf);
    return with_gres("gpu:2") ? format("%u %u", inventory.gres.at[0].env, inventory.gres.at[1].env)
                              : NULL;
}

TEST(flags_of_the_newest_slurm)
{
    static const struct example examples[] = {
        {"Name=gpu File=/a\nName=gpu File=/b Flags=explicit", "15 15"},
        {"Name=gpu File=/a Flags=env_uuid\nName=gpu File=/b", "31 31"},
        {"Name=gpu File=/a\nName=gpu File=/b Flags=amd_gpu_env", FAILS ":2: Flags= differs"},
    };
    expect_each(variables_of, examples);
}

TEST(inventory_survives_its_record_and_notices_edits)
{
    struct inventory loaded;

    put_file("etc/gres.conf", "Name=gpu Type=a File=/d[0-1] Cores=0-4 Links=-1,2");
    const char *before = with_gres("gpu:a:2,shard:4,seat:no_consume:2");
    expect_ok(inventory_save(scratch, ".", &inventory, &problem));
    expect_ok(inventory_load(scratch, ".", &loaded, &problem));
    expect(gres_text(loaded.gres.at, loaded.gres.n), before);
    expect(ids_text(loaded.topology.cores[5].cpus), "10-11");
    expect(inventory_summary(scratch, &loaded, true),
           "gpu:a:2(S:0-1),shard:4(S:0-1),seat:no_consume:2");

    assert_int_equal(inventory_stamp(scratch, &loaded.inputs), loaded.stamp);
    put_file("etc/gres.conf", "Name=gpu Type=a File=/d1");
    assert_int_not_equal(inventory_stamp(scratch, &loaded.inputs), loaded.stamp);

    /* A held GPU is known by its file, whatever its index has become. */
    expect(with_gres("gpu:a:1"), "gpu0:a=/d1");
    assert_int_equal(inventory_position(&inventory, &loaded.gres.at[1]), 0);
    assert_int_equal(inventory_position(&inventory, &loaded.gres.at[0]), -1);
}
