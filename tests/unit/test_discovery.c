/* Finding GPUs, in /proc and /sys trees that have the shapes which the drivers publish. */
#include "tests/unit/support.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

#include "launcher/inventory/discover.h"
#include "launcher/inventory/nvidia.h"
#include "tests/unit/driver_trees.h"

static struct topology topology;
static struct discovery found;

static const char *discover_with(struct drivers drivers)
{
    expect_ok(topology_load(scratch, TOPOLOGY, (struct counting){0}, &topology, &problem));
    found = (struct discovery){
        .pool = scratch, .root = absolute("root"), .drivers = drivers, .topology = &topology};
    discover_gpus(&found);
    return gres_text(found.gpus.at, found.gpus.n);
}

/* With NULL, NVML is installed but finds no driver. */
static const char *discover(const char *nvml_devices)
{
    return discover_with(ask_stand_in(nvml_devices, (struct drivers){0}));
}

static const char *identities(const struct gres_list *list)
{
    struct strv each = {0};

    EACH (gpu, list->at, list->n)
        strv_add(scratch, &each, format("%s@%s", or_else(gpu->uuid, "-"), or_else(gpu->pci, "-")));
    return joined(each);
}

TEST(index_follows_the_pci_address_and_not_the_minor)
{
    drm_nodes(nvidia_gpu("0000:1b:00.0", 2, SOCKET_0, NULL), 3);
    nvidia_gpu("0000:9a:00.0", 0, SOCKET_1, NULL);
    nvidia_gpu("0001:05:00.0", 1, SOCKET_1, NULL);
    expect(discover(NULL),
           "gpu0:nvidia_x9_80gb=/dev/nvidia2,/dev/dri/card3,/dev/dri/renderD131@0-3 "
           "gpu1:nvidia_x9_80gb=/dev/nvidia0@4-7 "
           "gpu2:nvidia_x9_80gb=/dev/nvidia1@4-7");
    expect(identities(&found.gpus),
           "GPU-proc2@0000:1b:00.0 GPU-proc0@0000:9a:00.0 GPU-proc1@0001:05:00.0");
    assert_int_equal(found.gpus.at[0].env, ENV_NVIDIA);
}

TEST(nvml_is_matched_by_minor_and_not_by_its_index)
{
    nvidia_gpu("0000:1b:00.0", 2, SOCKET_0, NULL);
    nvidia_gpu("0000:3b:00.0", 0, SOCKET_0, NULL);
    nvidia_gpu("0000:9a:00.0", 1, SOCKET_1, NULL);
    expect(discover("denied\ngpu 0 0 GPU-zero Tesla T4\ngpu 1 0 GPU-one A100-SXM4 (x)"),
           "gpu0:nvidia_x9_80gb=/dev/nvidia2@0-3 gpu1:tesla_t4=/dev/nvidia0@0-3 "
           "gpu2:a100-sxm4__x_=/dev/nvidia1@4-7");
    expect(identities(&found.gpus),
           "GPU-proc2@0000:1b:00.0 GPU-zero@0000:3b:00.0 GPU-one@0000:9a:00.0");
}

TEST(excluded_gpus_and_unknown_uuids)
{
    nvidia_gpu("0000:01:00.0", 0, SOCKET_0, "GPU Excluded:\t Yes\n");
    nvidia_gpu("0000:02:00.0", 1, SOCKET_0, "GPU UUID: \t GPU-????????\nGPU Excluded:\t No\n");
    nvidia_gpu("0000:03:00.0", 2, "", "");
    expect(discover(NULL), "gpu0:nvidia_x9_80gb=/dev/nvidia1@0-3 gpu1:nvidia_x9_80gb=/dev/nvidia2");
    expect(identities(&found.gpus), "-@0000:02:00.0 -@0000:03:00.0");
}

#define SLICE(type, gi, ci) \
    type "=/dev/nvidia1,/dev/nvidia-caps/nvidia-cap" #gi ",/dev/nvidia-caps/nvidia-cap" #ci "@0-3"

static void mig_node(void)
{
    drm_nodes(nvidia_gpu("0000:1b:00.0", 1, SOCKET_0, NULL), 1);
    nvidia_gpu("0000:9a:00.0", 0, SOCKET_1, NULL);
    mig_instance(1, 13, 0);
    mig_instance(1, 2, 0);
    mig_instance(1, 2, 1);
}

TEST(mig_slices_come_after_whole_gpus)
{
    mig_node();
    expect(discover("gpu 1 1 GPU-a A100\nhole\nslice 13 0 MIG-x A100 MIG 1g.5gb\n"
                    "slice 2 1 MIG-z A100 MIG 2c.3g.20gb\nslice 2 0 MIG-y A100 MIG 1c.3g.20gb\n"
                    "gpu 0 0 GPU-b A100"),
           format("gpu0:a100=/dev/nvidia0@4-7 %s %s %s", SLICE("gpu1:1c.3g.20gb", 156, 157),
                  SLICE("gpu2:2c.3g.20gb", 156, 158), SLICE("gpu3:1g.5gb", 255, 256)));
    expect(identities(&found.gpus),
           "GPU-b@0000:9a:00.0 MIG-y@0000:1b:00.0 MIG-z@0000:1b:00.0 MIG-x@0000:1b:00.0");
    expect(joined(found.unowned), "/dev/dri/card1 /dev/dri/renderD129");
}

TEST(mig_slices_without_nvml)
{
    mig_node();
    assert_true(ends_with(discover(NULL), SLICE("gpu3:mig", 255, 256)));
    expect(found.gpus.at[2].uuid, "MIG-GPU-proc1/2/1");
}

TEST(a_gpu_in_mig_mode_without_slices_is_closed_to_all)
{
    drm_nodes(nvidia_gpu("0000:1b:00.0", 4, SOCKET_0, NULL), 0);
    expect(discover("gpu 4 1 GPU-a A100"), "");
    expect(joined(found.unowned), "/dev/nvidia4 /dev/dri/card0 /dev/dri/renderD128");
}

/* The context lasts as long as the test program. */
static void context(const char *uuid, pid_t pid, const char *kind)
{
    const char *path = format("gpu/contexts/%s.%d.%s", uuid, pid, kind);

    put_file(path, "");
    assert_int_equal(flock(open(path, O_RDONLY | O_CLOEXEC), LOCK_EX), 0);
}

static const char *contexts_of(struct drivers drivers)
{
    struct strv each = {0};

    EACH (one, drivers.contexts, drivers.n_contexts)
        strv_add(scratch, &each,
                 format("%s:%s:%d%s", basename(one->file),
                        one->pid == getpid() ? "me" : format("%d", one->pid),
                        (int)(one->memory >> 20), one->only_draws ? ":draws" : ""));
    strv_sort(&each);
    return joined(each);
}

TEST(nvml_reports_loads_and_contexts)
{
    static const char devices[] = "gpu 3 0 u A\ngpu 1 1 v B\nslice 1 0 w B MIG 1g";

    nvidia_gpu("0000:1b:00.0", 3, SOCKET_0, NULL);
    mig_instance(1, 1, 0);
    put_file("gpu/load.3", "13\n");
    context("u", getpid(), "C.300");
    context("u", getpid(), "G.20");
    context("u", 1, "G.0");
    context("w", getpid(), "M.7");
    struct drivers drivers = ask_stand_in(devices, (struct drivers){0});

    assert_int_equal(drivers.n_gpus, 3);
    assert_int_equal(drivers.gpus[0].load, 13);
    assert_int_equal(drivers.gpus[0].memory_used, 320 << 20);
    assert_int_equal(drivers.gpus[0].memory_total, INT64_C(80) << 30);
    assert_true(drivers.gpus[0].lists && !drivers.gpus[0].orphaned);
    assert_true(!drivers.gpus[1].lists && drivers.gpus[2].lists && drivers.gpus[2].load == -1);
    expect(contexts_of(drivers), "nvidia-cap148:me:7 nvidia3:1:0:draws nvidia3:me:300");

    context("u", 1, "C.5");
    put_file("gpu/wide", "1");
    expect(contexts_of(ask_stand_in(devices, (struct drivers){0})),
           "nvidia-cap148:me:7 nvidia3:1:5 nvidia3:me:300");
}

TEST(a_long_list_is_read_whole_and_its_dead_pids_are_noticed)
{
    nvidia_gpu("0000:1b:00.0", 0, SOCKET_0, NULL);
    for (pid_t pid = 5000000; pid < 5000200; pid++)
        context("u", pid, "C.1");
    struct drivers drivers = ask_stand_in("gpu 0 0 u A", (struct drivers){0});

    assert_int_equal(drivers.n_contexts, 200);
    assert_true(drivers.gpus->lists && drivers.gpus->orphaned);
}

TEST(a_library_that_is_not_nvml_tells_nothing)
{
    struct drivers drivers = {0};

    assert_int_equal(nvml_query(scratch, &(struct nvidia_source){"", "missing.so", NULL}, &drivers),
                     NVML_NOT_INSTALLED);
    (void)nvml_query(scratch, &(struct nvidia_source){"", "libm.so.6", NULL}, &drivers);
    assert_true(!drivers.n_gpus && !drivers.complete);
}

#define TWO_CARDS "gpu 0 0 GPU-a A100\ngpu 1 1 GPU-b A100\nslice 1 0 MIG-c A100 MIG 1g.5gb"

static struct drivers two_cards(void)
{
    nvidia_gpu("0000:1b:00.0", 0, SOCKET_0, NULL);
    nvidia_gpu("0000:9a:00.0", 1, SOCKET_1, NULL);
    mig_instance(1, 1, 0);
    return ask_stand_in(TWO_CARDS, (struct drivers){0});
}

TEST(a_lost_card_keeps_its_place_and_a_broken_library_loses_none)
{
    struct drivers well = two_cards(), lost = ask_stand_in("gpu 0 0 GPU-a A100\nlost", well);
    const char *before = discover_with(well);

    expect(discover_with(lost), before);
    assert_true(!drivers_have_lost(&lost, &found.gpus.at[0]) &&
                drivers_have_lost(&lost, &found.gpus.at[1]));
    for (const char *const *answer = (const char *[]){"gpu 0 0 GPU-a A100\ndenied", NULL};;
         answer++) {
        struct drivers unsure = ask_stand_in(*answer, well);
        expect(discover_with(unsure), before);
        assert_false(drivers_have_lost(&unsure, &found.gpus.at[1]) ||
                     drivers_know_users(&unsure, &found.gpus.at[1]));
        if (!*answer)
            break;
    }
    struct drivers back = ask_stand_in(TWO_CARDS, lost);
    assert_false(drivers_have_lost(&back, &found.gpus.at[1]));
}

TEST(the_identity_changes_with_the_mig_mode_and_with_nothing_else)
{
    struct drivers first = two_cards();
    uint32_t identity = drivers_identity(scratch, &first), stamp = discovery_stamp(scratch, "root");

    context("GPU-a", getpid(), "C.1");
    put_file("gpu/load.0", "50");
    await_clock_tick();
    assert_int_equal(chmod(NVIDIA "/capabilities/gpu1/mig/gi1/ci0", 0700), 0);
    struct drivers busy = ask_stand_in(TWO_CARDS, first), lost = ask_stand_in("lost\nlost", first),
                   changed = ask_stand_in(
                       "gpu 0 1 GPU-a A100\ngpu 1 1 GPU-b A100\nslice 1 0 MIG-c A100 MIG 1g.5gb",
                       first);
    assert_int_equal(discovery_stamp(scratch, "root"), stamp);
    assert_int_equal(drivers_identity(scratch, &busy), identity);
    assert_int_equal(drivers_identity(scratch, &lost), identity);
    assert_int_not_equal(drivers_identity(scratch, &changed), identity);
}

#define KFD "root/sys/class/kfd/kfd"

TEST(kfd_lists_who_has_memory_or_a_queue)
{
    for (int gpu = 1; gpu <= 2; gpu++) {
        kfd_node(gpu, 128 + gpu, 0, 0);
        put_file(format(KFD "/topology/nodes/%d/gpu_id", gpu), format("%d000\n", gpu));
        drm_nodes(pci_device(format("0000:c%d:00.0", gpu), "0x1002", SOCKET_1), gpu);
        for (int pid = 7; pid <= 9; pid++)
            put_file(format(KFD "/proc/%d/vram_%d000", pid, gpu),
                     pid == 7 && gpu == 1 ? "2097152\n" : "0\n");
    }
    put_file(KFD "/proc/8/queues/0/gpuid", "2000");
    put_file("root/sys/class/drm/renderD129/device/gpu_busy_percent", "7\n");
    struct drivers drivers = ask_stand_in(NULL, (struct drivers){0});

    expect(contexts_of(drivers), "renderD129:7:2 renderD130:8:0");
    assert_true(drivers.gpus[0].lists && drivers.gpus[0].load == 7 && drivers.gpus[1].load == -1);

    /* Memory that kfd does not account for is that of a Vulkan program. */
    put_file("root/sys/class/drm/renderD129/device/mem_info_vram_used", "4294967296\n");
    put_file("root/sys/class/drm/renderD130/device/mem_info_vram_used", "300000000\n");
    drivers = ask_stand_in(NULL, (struct drivers){0});
    assert_true(drivers.gpus[0].orphaned && !drivers.gpus[1].orphaned);
}

TEST(amd_integrated_graphics_count_only_alone)
{
    put_file(KFD "/topology/nodes/1/properties",
             "gfx_target_version 100306\ndrm_render_minor 128\n");
    drm_nodes(pci_device("0000:10:00.0", "0x1002", SOCKET_0), 0);
    expect(discover(NULL), "gpu0:gfx1036=/dev/dri/renderD128,/dev/dri/card0@0-3");
    nvidia_gpu("0000:9a:00.0", 0, SOCKET_1, NULL);
    expect(discover(NULL), "gpu0:nvidia_x9_80gb=/dev/nvidia0@4-7");
}

TEST(the_stamp_changes_with_mig)
{
    mig_node();
    uint32_t before = discovery_stamp(scratch, "root");
    assert_int_equal(discovery_stamp(scratch, "root"), before);
    mig_instance(1, 3, 0);
    assert_int_not_equal(discovery_stamp(scratch, "root"), before);
}

TEST(amd_gpus_and_virtual_functions)
{
    kfd_node(0, 0, 0, 0);
    kfd_node(1, 129, 0xc100, 255);
    kfd_node(2, 130, 0x0a12, 0);
    drm_nodes(pci_device("0000:c1:00.0", "0x1002", SOCKET_1), 1);
    drm_nodes(pci_device("0000:0a:02.2", "0x1002", SOCKET_0), 2);
    expect(discover(NULL), "gpu0:gfx90a=/dev/dri/renderD130,/dev/dri/card2@0-3 "
                           "gpu1:gfx90a=/dev/dri/renderD129,/dev/dri/card1@4-7");
    expect(identities(&found.gpus), "-@0000:0a:02.2 GPU-00000000000000ff@0000:c1:00.0");
    assert_int_equal(found.gpus.at[0].env, ENV_AMD);
}

TEST(amd_partitions_are_those_that_the_topology_names)
{
    const char *device = pci_device("0000:c1:00.0", "0x1002", SOCKET_1);

    put_file(format("%s/current_compute_partition", device), "TPX\n");
    drm_nodes(device, 0);
    for (int partition = 0; partition < 7; partition++)
        drm_nodes(format("root/sys/devices/platform/amdgpu_xcp_%d", partition), partition + 1);
    for (int partition = 0; partition < 3; partition++)
        kfd_node(2 + partition, 128 + partition, 0xc100 + partition, 7);
    expect(discover(NULL), "gpu0:gfx90a_tpx=/dev/dri/renderD128,/dev/dri/card0@4-7 "
                           "gpu1:gfx90a_tpx=/dev/dri/renderD129,/dev/dri/card1@4-7 "
                           "gpu2:gfx90a_tpx=/dev/dri/renderD130,/dev/dri/card2@4-7");
    expect(identities(&found.gpus), "-@0000:c1:00.0 -@0000:c1:00.0 -@0000:c1:00.0");
    assert_int_equal(found.unowned.n, 2 * 5);
    assert_true(strv_has(&found.unowned, "/dev/dri/card3") &&
                !strv_has(&found.unowned, "/dev/dri/card2"));
}

TEST(the_management_display_is_left_out)
{
    drm_node(pci_device("0000:03:00.0", "0x1a03", SOCKET_0), "card0");
    expect(discover(NULL), "");
    expect(joined(found.unowned), "");
}

TEST(integrated_graphics_count_only_alone)
{
    drm_nodes(pci_device("0000:00:02.0", "0x8086", SOCKET_0), 0);
    expect(discover(NULL), "gpu0:intel_0bd5=/dev/dri/renderD128,/dev/dri/card0@0-3");
    drm_nodes(pci_device("0000:9a:00.0", "0x8086", SOCKET_1), 1);
    expect(discover(NULL), "gpu0:intel_0bd5=/dev/dri/renderD129,/dev/dri/card1@4-7");
    assert_int_equal(found.gpus.at[0].env, 0);
}

TEST(other_render_nodes_are_named_after_their_driver)
{
    for (int i = 0; i < 2; i++) {
        const char *device =
            pci_device(format("0000:00:0%d.0", i + 2), "0x1af4", i ? SOCKET_1 : SOCKET_0);
        put_link(format("%s/virtio%d/driver", device, i), "root/sys/bus/virtio/drivers/virtio_gpu");
        drm_nodes(format("%s/virtio%d", device, i), i);
    }
    expect(discover(NULL), "gpu0:virtio_gpu=/dev/dri/renderD128,/dev/dri/card0@0-3 "
                           "gpu1:virtio_gpu=/dev/dri/renderD129,/dev/dri/card1@4-7");
}

static struct inventory inventory;

static const char *build(bool slurm)
{
    struct inventory_query query = {
        .slurm = slurm,
        .tools = {.path = absolute("bin"), .deadline = monotonic_usec() + 60 * USEC_PER_SEC},
        .node = "n1",
        .topology = TOPOLOGY,
        .root = absolute("root")};

    if (inventory_build(scratch, &query, &inventory, &problem) < 0)
        return NULL;
    return gres_text(inventory.gres.at, inventory.gres.n);
}

#define WHOLE "=/dev/dri/renderD128,/dev/dri/card0"

TEST(a_local_gres_conf_replaces_or_adds_to_what_is_found)
{
    const char *path = "root" LOCAL_GRES_CONF;

    drm_nodes(pci_device("0000:9a:00.0", "0x8086", SOCKET_1), 0);
    expect(build(false), "gpu0:intel_0bd5" WHOLE "@4-7");
    expect(ids_text(inventory.gres.at[0].cpus), SOCKET_1);
    put_file(path, "AutoDetect=oneapi\nName=shard Count=2\nName=seat");
    expect(build(false), "gpu0:intel_0bd5" WHOLE "@4-7 shard0:intel_0bd5*2" WHOLE "@4-7 seat");
    put_file(path, "Name=gpu Type=mine File=/dev/dri/renderD128");
    expect(build(false), "gpu0:mine" WHOLE "@4-7");
    put_file(path, "Name=gpu File=/dev/dri/renderD128 Cores=0");
    expect(build(false), "gpu0" WHOLE "@0");
    expect(ids_text(inventory.gres.at[0].local_cores), "4-7");
}

TEST(local_files_that_others_can_write_are_refused)
{
    put_file("root" LOCAL_GRES_CONF, "Include more.conf");
    put_file("root/etc/gres/more.conf", "Name=seat");
    expect(build(false), "seat");
    assert_int_equal(chmod("root/etc/gres/more.conf", 0666), 0);
    expect(build(false), FAILS "more.conf");
}

static const char *autodetected(const char *script)
{
    put_file("root/etc/slurm/slurm.conf", "GresTypes=gpu\nNodeName=n1 Gres=gpu:2");
    put_file("root/etc/slurm/gres.conf", "\nAutoDetect=nvml");
    put_program("slurmd", format("[ \"$*\" = '-G -D -N n1' ] || exit 9\n%s", script));
    return build(true);
}

TEST(under_autodetect_the_order_is_that_of_slurmd)
{
    nvidia_gpu("0000:1b:00.0", 1, SOCKET_0, NULL);
    nvidia_gpu("0000:9a:00.0", 0, SOCKET_1, NULL);
    expect(autodetected("echo >&2 'slurmd: Gres Name=gpu Type=x Count=2 File=/dev/nvidia[0-1]'"),
           "gpu0:x=/dev/nvidia0@4-7 gpu1:x=/dev/nvidia1@0-3");
    expect(identities(&inventory.gres), "GPU-proc0@0000:9a:00.0 GPU-proc1@0000:1b:00.0");
}

TEST(under_autodetect_nothing_is_guessed)
{
    static const struct example examples[] = {
        {"echo >&2 'fatal: no NVML'; exit 1",
         FAILS "gres.conf:2: AutoDetect=nvml: slurmd -G exited with status 1: fatal: no NVML"},
        {"true", FAILS "slurmd -G listed no GRES"},
        {"echo 'Gres Name=gpu Type=x Count=2'", FAILS "slurmd -G found no GPU"},
        {"echo 'Gres Name=gpu Type=x Count=1 File=/dev/nvidia1'",
         FAILS "slurmd -G lists 1 gpu, and slurm.conf counts 2"},
        {"echo 'Gres Name=gpu Count=1 File=/dev/nvidia0'; kill $$", FAILS "killed by signal"},
    };
    nvidia_gpu("0000:1b:00.0", 0, SOCKET_0, NULL);
    expect_each(autodetected, examples);
}
