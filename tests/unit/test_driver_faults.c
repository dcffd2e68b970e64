/* Sick cards, drivers that are slow or broken, and what else NVML tells the inventory. */
#include "tests/unit/support.h"

#include <stdio.h>

#include "launcher/inventory/gpu_memory.h"
#include "tests/unit/driver_trees.h"

#define CARDS "gpu 0 0 GPU-a A100\ngpu 1 0 GPU-b A100\ngpu 2 0 GPU-c A100"
#define THREE "gpu0:a100=/dev/nvidia0@0-3 gpu1:a100=/dev/nvidia1@0-3 gpu2:a100=/dev/nvidia2@0-3"

static const struct drivers nothing;
static struct inventory inventory;

/* With NULL, no driver has the cards. */
static void bind_cards(const char *driver)
{
    for (int bus = 1; bus <= 3; bus++) {
        const char *path = format("root/sys/bus/pci/devices/0000:%da:00.0/driver", bus);
        if (driver)
            put_file(path, driver);
        else
            assert_int_equal(unlink(path), 0);
    }
}

static struct drivers three_cards(void)
{
    for (int minor = 0; minor < 3; minor++)
        put_file(format("%s/class",
                        nvidia_gpu(format("0000:%da:00.0", minor + 1), minor, SOCKET_0, NULL)),
                 "0x030200\n");
    bind_cards("nvidia");
    inventory = (struct inventory){0};
    return ask_stand_in(CARDS, nothing);
}

static void unload(void)
{
    assert_int_equal(rename(NVIDIA, "unloaded"), 0);
    bind_cards(NULL);
}

static const char *build(struct drivers drivers, bool slurm, bool accepts_loss)
{
    struct inventory_query query = {
        .slurm = slurm,
        .tools = {.path = absolute("bin"), .deadline = monotonic_usec() + 60 * USEC_PER_SEC},
        .drivers = drivers,
        .last = inventory,
        .accepts_loss = accepts_loss,
        .node = "n1",
        .topology = TOPOLOGY,
        .root = absolute("root")};

    if (inventory_build(scratch, &query, &inventory, &problem) < 0)
        return NULL;
    return gres_text(inventory.gres.at, inventory.gres.n);
}

/* `facts` is such as "fabric=3 fabric_status=9". */
static const char *health_with(const char *facts)
{
    struct strv each = split(scratch, facts, " =");

    for (size_t i = 0; i < each.n; i += 2)
        put_file(format("gpu/%s.1", each.at[i]), each.at[i + 1]);
    struct drivers drivers = ask_stand_in(CARDS, nothing);
    for (size_t i = 0; i < each.n; i += 2)
        assert_int_equal(unlink(format("gpu/%s.1", each.at[i])), 0);

    const struct driver_gpu *card = &drivers.gpus[1];
    assert_true(!drivers.gpus[0].sickness && !drivers.gpus[0].signs && !card->lost);
    return card->sickness ? format("sick: %.*s", (int)strcspn(card->sickness, ";"), card->sickness)
                          : or_else(card->signs, "well");
}

TEST(what_closes_a_card_and_what_is_only_shown)
{
    static const struct example examples[] = {
        {"recovery=0 ecc=0 retiring=0", "well"},
        {"fabric=0 fabric_status=3", "well"},
        {"fabric=3", "well"},
        {"recovery=1", "sick: it needs a reset"},
        {"recovery=2", "sick: its driver asks for a reboot"},
        {"recovery=3", "sick: its driver asks that all traffic between GPUs stop"},
        {"recovery=4", "sick: it needs a reset"},
        {"recovery=5", "sick: its IMEX domain needs recovery"},
        {"recovery=6", "sick: its driver asks for recovery action 6"},
        {"reset=1", "sick: it needs a reset"},
        {"remap_failed=1 recovery=1", "sick: its memory could not remap a bad row"},
        {"fabric=1", "sick: its NVLink fabric is not ready"},
        {"fabric=2", "sick: its NVLink fabric is not ready"},
        {"fabric=3 fabric_status=9", "sick: it could not join its NVLink fabric (error 9)"},
        {"ecc=1", "1 uncorrected ECC error"},
        {"ecc=7 remap_pending=1",
         "7 uncorrected ECC errors, a bad row that the next reset will remap"},
        {"retiring=1", "a bad page that the next reboot will retire"},
    };

    three_cards();
    expect_each(health_with, examples);
}

TEST(a_card_that_gives_no_handle_until_its_reset_is_sick_and_then_well)
{
    struct drivers well = three_cards();
    struct drivers sick = ask_stand_in("gpu 0 0 GPU-a A100\nstuck\ngpu 2 0 GPU-c A100", well);
    struct drivers again = ask_stand_in(CARDS, sick);

    expect(build(sick, false, false), THREE);
    const struct gres *gpu = &inventory.gres.at[1];
    assert_non_null(after_prefix(drivers_card_of(&sick, gpu).sickness, "it needs a reset"));
    assert_true(!drivers_have_lost(&sick, gpu) && !drivers_card_of(&again, gpu).sickness);
    assert_int_equal(drivers_identity(scratch, &sick), drivers_identity(scratch, &well));
    assert_int_not_equal(drivers_news(scratch, &sick), drivers_news(scratch, &well));
}

TEST(an_upgrade_leaves_the_inventory_and_names_the_cure)
{
    struct drivers well = three_cards();

    put_file("no-nvml", "");
    assert_null(ask_stand_in(CARDS, nothing).fault);
    struct drivers between = ask_stand_in(CARDS, ask_stand_in(CARDS, well));
    assert_non_null(strstr(between.fault, "libraries are gone"));

    assert_int_equal(unlink("no-nvml"), 0);
    put_file("gpu/mismatch", "1");
    struct drivers at_odds = ask_stand_in(CARDS, between);
    assert_non_null(strstr(at_odds.fault, "reboot, or reload the driver"));
    expect(build(at_odds, false, false), THREE);

    assert_int_equal(unlink("gpu/mismatch"), 0);
    assert_null(ask_stand_in(CARDS, at_odds).fault);
}

TEST(an_unloaded_driver_leaves_the_inventory_until_root_accepts_the_loss)
{
    struct drivers well = three_cards();

    drm_nodes(pci_device("0000:00:02.0", "0x8086", SOCKET_0), 0);
    expect(build(well, false, false), THREE);
    unload();
    expect(build(ask_stand_in(CARDS, well), false, false), THREE);
    assert_non_null(strstr(inventory.awaits, "not loaded"));
    assert_non_null(after_prefix(build(nothing, false, true), "gpu0:intel"));
    assert_null(inventory.awaits);
}

TEST(a_boot_without_the_driver_closes_the_cards_and_leases_no_other_graphics)
{
    three_cards();
    drm_nodes(pci_device("0000:00:02.0", "0x8086", SOCKET_0), 0);
    unload();
    expect(build(ask_stand_in(NULL, nothing), false, false), "");
    assert_non_null(strstr(inventory.awaits, "modprobe nvidia"));
    expect(joined(inventory.unowned), "/dev/nvidia2 /dev/nvidia1 /dev/nvidia0");

    put_file("no-nvml", "");
    assert_null(ask_stand_in(NULL, nothing).fault);
    assert_int_equal(unlink("no-nvml"), 0);
    bind_cards("vfio-pci");
    assert_null(ask_stand_in(NULL, nothing).fault);
}

TEST(another_vendors_driver_can_go_too)
{
    inventory = (struct inventory){0};
    drm_nodes(pci_device("0000:c1:00.0", "0x1002", SOCKET_1), 1);
    kfd_node(1, 129, 0xc100, 255);
    const char *before = build(nothing, false, false);

    assert_int_equal(rename("root/sys/class", "unloaded"), 0);
    expect(build(nothing, false, false), before);
    assert_non_null(strstr(inventory.awaits, "shows none of them"));
}

TEST(a_first_answer_that_is_late_leaves_the_gpus_closed_until_it_comes)
{
    struct drivers late = three_cards();

    expect(build((struct drivers){.silence = "not yet", .outdated = true}, false, false), "");
    assert_true(inventory_is_blank(&inventory) && inventory.unowned.n == 3 && inventory.expires);
    late.silence = "not again yet";
    expect(build(late, false, false), THREE);
    assert_null(inventory.awaits);
}

TEST(cards_that_a_silent_driver_has_added_are_closed)
{
    struct drivers before = {.gpus = &(struct driver_gpu){.file = "/dev/dri/renderD129"},
                             .n_gpus = 1,
                             .silence = "not yet",
                             .outdated = true};

    inventory = (struct inventory){0};
    drm_nodes(pci_device("0000:c1:00.0", "0x1002", SOCKET_1), 1);
    kfd_node(1, 129, 0xc100, 255);
    const char *amd = build(nothing, false, false);

    drm_nodes(nvidia_gpu("0000:1a:00.0", 0, SOCKET_0, NULL), 2);
    expect(build(before, false, false), amd);
    expect(joined(inventory.unowned), "/dev/nvidia0 /dev/dri/card2 /dev/dri/renderD130");
}

TEST(autodetect_waits_for_a_slow_driver_and_outlasts_a_broken_one)
{
    struct drivers slow = three_cards();
    const char *listed = "gpu0:x=/dev/nvidia0@0-3 gpu1:x=/dev/nvidia1@0-3";

    put_file("root/etc/slurm/slurm.conf", "GresTypes=gpu\nNodeName=n1 Gres=gpu:2");
    put_file("root/etc/slurm/gres.conf", "AutoDetect=nvml");
    put_program("slurmd", "echo 'Gres Name=gpu Type=x Count=2 File=/dev/nvidia[0-1]'");
    expect(build((struct drivers){.silence = "not yet", .outdated = true}, true, false), "");
    slow.silence = "not again yet";
    expect(build(slow, true, false), listed);

    /* A slurmd that has started since may have numbered them anew. */
    struct inventory known = inventory;
    inventory.origin++;
    expect(build((struct drivers){.silence = "not yet", .outdated = true}, true, false), "");
    inventory = known;

    put_program("slurmd", "exit 1");
    put_file("gpu/mismatch", "1");
    expect(build(ask_stand_in(CARDS, slow), true, false), listed);
    assert_non_null(strstr(inventory.awaits, "different versions"));
    expect(build(slow, true, false), FAILS "slurmd -G exited");
}

TEST(links_are_counted_by_index_and_a_switch_is_none)
{
    three_cards();
    for (int link = 0; link < 4; link++) {
        put_file(format("gpu/link.0.%d", link + 8), link ? "3a" : "0");
        put_file(format("gpu/link.2.%d", link), link ? "1a" : "0");
        put_file(format("gpu/link.1.%d", link), "c5");
    }
    build(ask_stand_in(CARDS, nothing), false, false);
    expect(inventory.gres.at[0].links, "-1,0,3");
    assert_null(inventory.gres.at[1].links);
    expect(inventory.gres.at[2].links, "3,0,-1");

    put_file("root" LOCAL_GRES_CONF,
             "Name=gpu File=/dev/nvidia2\nName=gpu File=/dev/nvidia0 Links=9,-1");
    build(ask_stand_in(CARDS, nothing), false, false);
    expect(inventory.gres.at[0].links, "-1,3");
    expect(inventory.gres.at[1].links, "9,-1");
}

TEST(only_the_memory_of_others_gpus_is_closed)
{
    three_cards();
    put_file("gpu/numa.0", "2");
    put_file("gpu/numa.1", "10");
    build(ask_stand_in(CARDS, nothing), false, false);
    struct strv first = split(scratch, "/dev/nvidia0 /dev/nvidia2", " ");

    expect(ids_text(gpu_memory_closed(&inventory, &first)), "10");
    expect(ids_text(gpu_memory_closed(&inventory, &(struct strv){0})), "2,10");
}

TEST(a_question_wakes_gpus_only_without_persistence_mode)
{
    struct drivers asleep = three_cards();

    put_file("gpu/persistent", "1");
    struct drivers awake = ask_stand_in(CARDS, nothing);
    assert_true(drivers_wake_gpus(&asleep) && !drivers_wake_gpus(&awake));
}
