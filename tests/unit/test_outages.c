/* GRES that are drained, lost or missing. */
#include "launcher/records/keep_lasting.h"
#include "launcher/state/outages.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

static const char *out_of_service(void)
{
    const struct outage *outages = outages_find(view);
    struct strv each = {0};

    for (size_t i = 0; i < view->inventory.gres.n; i++)
        if (outages[i].kind)
            strv_add(scratch, &each,
                     outage_describe(scratch, &view->inventory.gres.at[i], &outages[i]));
    return strv_join(scratch, &each, "; ");
}

static void drain(size_t position, const char *reason)
{
    assert_int_equal(drain_save(view, &view->inventory.gres.at[position], reason), 0);
}

TEST(a_waiter_for_a_drained_gpu_holds_nobody_back_and_gets_it_in_the_end)
{
    fake_boot(THREE_GPUS, "");
    drain(0, "fan");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu:a100:2"}),
           "L1 waits for gpu:a100:2, as gpu 0 is drained: fan");
    expect(fake_reserve(BEN, (struct request){.gres = "gpu:a100"}), "L2: gpu 1 (a100)");
    store_remove(&view->store, BEN, "grant.", "L2");
    expect_done(lasting_commit(view, &(struct lasting){0}));
    tick(view, &(struct wakeups){0});
    expect(all_grants(), "L1:active");
}

TEST(lost_and_missing_gpus_are_not_leased)
{
    fake_boot(THREE_GPUS, "");
    fake.driver = DRIVER_ANSWERS;
    fake.lost = "/dev/nvidia0";
    fake.missing = "/dev/nvidia1";
    expect(out_of_service(), "gpu 0 is lost: its driver cannot reach it; "
                             "gpu 1 is missing: there is no /dev/nvidia1");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu"}), "L1: gpu 2 (tesla)");
    assert_non_null(strstr(fake_reserve(BEN, (struct request){.gres = "gpu"}), "held by ana"));
}

TEST(a_sick_card_takes_its_shards_and_a_broken_driver_only_its_gpus)
{
    fake_boot("Name=gpu File=/dev/nvidia[0-1]\nName=shard Count=2 File=/dev/nvidia1\n"
              "Name=fpga File=/dev/fpga0\n",
              "");
    fake.driver = DRIVER_ANSWERS;
    fake.sick = "/dev/nvidia1";
    expect(out_of_service(), "gpu 1 is sick: it needs a reset; shard 1 is sick: it needs a reset");
    fake.fault = "gone";
    expect(out_of_service(),
           "gpu 0 is unusable: gone; gpu 1 is unusable: gone; shard 1 is unusable: gone");
}

static const char *after_a_second(void)
{
    fake_wait(1);
    return after_a_tick();
}

TEST(a_submitted_run_waits_for_a_driver_that_hangs_and_not_for_a_slow_one)
{
    fake_boot(THREE_GPUS, "");
    fake.driver = DRIVER_HANGS;
    fake.hangs_for_good = true;
    fake_submit(ANA, (struct request){.gres = "gpu"});
    expect(after_a_second(), "");
    fake.hangs_for_good = false;
    assert_non_null(after_prefix(after_a_second(), "L1:"));
}

TEST(the_fault_of_a_driver_that_no_gres_needs_is_not_the_nodes)
{
    fake_boot("Name=gpu File=/dev/dri/renderD128\n", "");
    fake.fault = "NVIDIA's driver is not loaded";
    assert_null(view_driver_problem(view));
    fake_change_inventory(THREE_GPUS, "core:4 pu:2");
    expect(view_driver_problem(view), fake.fault);
}

TEST(a_request_waits_until_the_gres_are_known)
{
    fake_boot("", "");
    view->inventory.awaits = "the driver is starting";
    expect(fake_reserve(ANA, (struct request){.gres = "gpu:a100"}),
           "L1 waits for gpu:a100, as the driver is starting");
}

TEST(a_drain_takes_the_shards_and_not_the_sibling_slice)
{
    fake_boot(
        "Name=gpu File=/dev/nvidia[0-2]\n" TWO_SLICES "Name=shard Count=4 File=/dev/nvidia2\n", "");
    drain(2, "old");
    drain(2, "fan");
    drain(3, "ECC");
    expect(out_of_service(),
           "gpu 2 is drained: fan; gpu 3 is drained: ECC; shard 2 is drained: fan");
}

TEST(a_drain_follows_its_card_through_a_renumbering)
{
    fake_boot(THREE_GPUS, "");
    struct gres *gpus = view->inventory.gres.at;

    gpus[1].uuid = "GPU-b";
    drain(1, "fan");
    gpus[0].uuid = "GPU-b";
    gpus[1].uuid = "GPU-c";
    drain(1, "ECC");
    expect(out_of_service(), "gpu 0 is drained: fan; gpu 1 is drained: ECC");
}

TEST(a_removed_card_drains_no_other_that_gets_its_file)
{
    fake_boot(THREE_GPUS, "");
    struct gres *gpu = view->inventory.gres.at;

    gpu->pci = "0000:01:00.0";
    drain(0, "fan");
    gpu->pci = "0000:02:00.0";
    expect(out_of_service(), "");
    assert_int_equal(drains_left_over(view).n, 1);
}

TEST(an_export_that_does_not_read_closes_every_device)
{
    fake_boot("Name=gpu File=/dev/nvidia0\nName=tape Count=1 Flags=CountOnly\n", "");
    expect(out_of_service(), "");
    put_file("lasting/gres.db", "");
    assert_non_null(
        after_prefix(out_of_service(), "gpu 0 is drained: the drains are not known: cannot read"));
    put_file("lasting/export", "Version=1\nExport\nDrain Na");
    assert_non_null(strstr(out_of_service(), "lasting/export:3: "));
    assert_null(strstr(out_of_service(), "tape"));
}

static const char *address(const char *text)
{
    const char *name;
    int index;

    return gres_address_parse(scratch, text, &name, &index, &problem) < 0
               ? NULL
               : format("%s %d", name, index);
}

TEST(addresses)
{
    static const struct example examples[] = {
        {"gpu:2", "gpu 2"},      {"gpu", FAILS "such as gpu:2"}, {":2", FAILS "NAME:INDEX"},
        {"gpu:-1", FAILS "not"}, {"gpu:a100:1", FAILS "not"},    {"gpu:99999999999", FAILS "not"},
    };

    expect_each(address, examples);
}
