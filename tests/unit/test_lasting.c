/* What outlasts a reboot, a damaged store and a restored one. */
#include <stdio.h>

#include "launcher/db/store.h"
#include "launcher/ending/end_grant.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/records/renew_terms.h"
#include "launcher/runs/change.h"
#include "launcher/runs/mend.h"
#include "launcher/state/drains.h"
#include "launcher/state/kept_fences.h"
#include "launcher/state/turns.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

#define GPU ((struct request){.gres = "gpu"})

/* gresd's keeper has had its moment before, and has it again afterwards. */
static void reboot(void)
{
    expect_done(store_keep(view, false));
    fake_reboot();
    expect_done(runs_mend(view));
}

TEST(a_reservation_keeps_its_end_and_no_id_comes_again)
{
    fake_boot(THREE_GPUS, "");
    fake_reserve(ANA, (struct request){.gres = "gpu:tesla", .time = 3600, .note = "thesis"});
    fake_reserve(BEN, GPU);
    struct grant kept = recorded(ANA, "L1"), released = recorded(BEN, "L2");
    expect_ok(grant_mark_ending(view, &released, RELEASED));

    reboot();
    expect_ok(terms_renew(view, ANA));
    expect(fake_reserve(CY, (struct request){.gres = "gpu:tesla"}),
           "L101 waits for gpu:tesla, held by ana (L1)");
    expect(after_a_tick(), "L1:active");
    assert_true(recorded(ANA, "L1").end == kept.end && streq(recorded(ANA, "L1").note, "thesis"));
    assert_non_null(strstr(fence_of(ANA), "/dev/nvidia2"));
}

TEST(a_reservation_follows_its_gpus_uuid)
{
    fake_boot(THREE_GPUS, "");
    view->inventory.gres.at[0].uuid = "GPU-a";
    view->inventory.gres.at[1].uuid = "GPU-b";
    fake_grant(ANA, "L1", "0", "0-1");
    fake_grant(BEN, "L2", "1", "2-3");
    after_a_tick();

    reboot();
    view->inventory.gres.at[0].uuid = "GPU-new";
    view->inventory.gres.at[1].uuid = "GPU-a";
    expect(after_a_tick(), "L1:active");
    expect(recorded(ANA, "L1").gres->files.at[0], "/dev/nvidia1");
}

TEST(a_reservation_that_ran_out_while_the_node_was_off_ends_at_its_limit)
{
    fake_boot(THREE_GPUS, "");
    fake_reserve(ANA, (struct request){.gres = "gpu", .time = 3600});
    expect_done(store_keep(view, false));
    fake_reboot();
    fake.epoch += 48 * INT64_C(3600) * USEC_PER_SEC;
    expect(after_a_tick(), "");
    expect_done(store_keep(view, false));
    expect(stored("SELECT id, until - start, reason FROM history"), "L1 3600 its time is up");
}

TEST(a_reservation_that_does_not_read_is_kept)
{
    fake_boot(THREE_GPUS, "");
    put_file("lasting/export", "Version=1\nExport LastId=100\n"
                               "Reservation Id=L5 Record=Version%3d2%0aGrant%0aEnd%0a\nEnd\n");
    expect(fake_reserve(ANA, GPU), "L101: gpu 0 (a100)");
    expect_done(store_keep(view, false));
    expect(stored("SELECT id FROM reservations"), "L5; L101");
    assert_non_null(strstr(text_get(&fake.journal), "from a newer pam_gres"));
}

TEST(a_run_that_began_is_not_repeated_and_the_others_wait_on)
{
    fake_boot("Name=gpu File=/dev/nvidia[0-1]", "");
    for (int i = 0; i < 4; i++)
        fake_submit(ANA, GPU);
    expect(after_a_tick(), "L1:active L2:active");
    (void)fake_begin(ANA, "L1");
    fake_wait(100);

    reboot();
    expect(after_a_tick(), "L2:active L3:active");
    expect(run_of(ANA, "L1").reason, "the node went down");
    expect(stored("SELECT id, usage, until - start, state FROM history"),
           "L1 gpu:1/1 100 rebooted");
    expect(stored("SELECT batch FROM launches"), "1; 2; 3; 4");
}

TEST(a_run_waits_for_a_driver_that_loads_late)
{
    fake_boot(THREE_GPUS, "");
    fake_submit(ANA, GPU);
    reboot();
    fake_change_inventory("Name=tape Count=1", "pack:2 core:2 pu:2");
    expect(after_a_tick(), "");
    fake_change_inventory(THREE_GPUS, "pack:2 core:2 pu:2");
    expect(after_a_tick(), "L1:active");
}

TEST(past_use_outlasts_a_reboot_and_fades_by_the_date)
{
    fake_boot("Name=gpu File=/dev/nvidia0", "Queue=fair");
    fake_submit(ANA, GPU);
    after_a_tick();
    (void)fake_begin(ANA, "L1");
    fake_wait(1000);
    fake_submit(ANA, GPU);
    fake_submit(BEN, GPU);
    fake_reboot();
    fake.epoch += 24 * INT64_C(3600) * USEC_PER_SEC;
    expect_done(runs_mend(view));
    assert_in_range(past_use_load(view, ANA).used, 480000000, 520000000);
    fake.epoch -= 23 * INT64_C(3600) * USEC_PER_SEC; /* so that neither run is overdue */
    expect(after_a_tick(), "L3:active");
}

static void keep_one_of_each(void)
{
    fake_boot(THREE_GPUS, "");
    fake_reserve(ANA, (struct request){.gres = "gpu:tesla"});
    expect_done(drain_save(view, view->inventory.gres.at, "fan"));
    expect_done(fence_keep(view, CY));
    expect_done(store_keep(view, false));
}

static void expect_one_of_each(void)
{
    expect(fake_reserve(BEN, (struct request){.gres = "gpu:2"}),
           "L101 waits for gpu:2, held by ana (L1, no end)");
    expect(drains_load(view).at->reason, "fan");
    assert_true(fence_is_kept(view, CY) && !fence_is_kept(view, BEN));
}

TEST(a_damaged_database_frees_nothing_and_refuses_only_runs)
{
    keep_one_of_each();
    put_file("lasting/gres.db", "This is no database, though it has the name of one.");
    fake_reboot();
    expect(fake_submit(BEN, GPU), FAILS "gres.db is damaged");
    expect_refusal(store_try(view, true), "gres.db is damaged");
    expect_one_of_each();
}

TEST(a_damaged_export_is_written_anew_from_the_database)
{
    keep_one_of_each();
    put_file("lasting/export", "Version=1\nExp");
    fake_reboot();
    expect(fake_reserve(BEN, GPU), FAILS "the reservations are not known");
    expect_done(runs_mend(view));
    expect_one_of_each();
}

TEST(a_store_of_a_later_version_is_left_alone)
{
    keep_one_of_each();
    (void)stored("PRAGMA user_version = 2");
    expect(fake_submit(BEN, GPU), FAILS "from a newer pam_gres");
    put_file("lasting/export", "Version=2\nExport\nEnd\n");
    expect_refusal(store_keep(view, false), "from a newer pam_gres");
    expect(file_value(scratch, "lasting/export"), "Version=2\nExport\nEnd");
}

static void restore_after_some_work(bool with_reboot, bool with_journal)
{
    fake_boot("Name=gpu File=/dev/nvidia0", "");
    for (int i = 0; i < 4; i++)
        fake_submit(ANA, GPU);
    (void)stored("VACUUM INTO 'backup'");
    fake_wait(1000);
    after_a_tick();
    (void)fake_begin(ANA, "L1");
    fake_exit(ANA, "L1", 7);
    expect_done(runs_cancel(view,
                            &(struct cancellation){id_ranges_of(scratch, "L2"), .reason = "no"},
                            &(struct strv){0}));
    fake_submit(ANA, GPU);
    after_a_tick();
    (void)fake_begin(ANA, "L3");
    expect_done(store_keep(view, false));

    assert_int_equal(rename("backup", "lasting/gres.db"), 0);
    fake.n_logged = with_journal ? fake.n_logged : 0;
    if (with_reboot)
        fake_reboot();
    expect_done(runs_mend(view));
}

#define RUNS "SELECT id, state, status, reason FROM runs"

TEST(a_restored_backup_repeats_no_run_and_names_what_it_lacks)
{
    restore_after_some_work(false, true);
    fake_exit(ANA, "L3", 0);
    expect(after_a_tick(), "L4:active");
    expect_done(store_keep(view, false));
    expect(stored(RUNS),
           "1 ended 7 its command exited; 2 ended - no; 3 ended 0 its command exited; "
           "4 waiting - -; 5 ended - its command was lost with the store");
}

TEST(nor_does_one_that_is_restored_after_the_journal_was_emptied)
{
    restore_after_some_work(false, false);
    expect(stored("SELECT id, state FROM runs ORDER BY id"),
           "1 ended; 2 ended; 3 running; 4 waiting; 5 ended");
}

TEST(nor_does_one_that_is_restored_across_a_reboot)
{
    restore_after_some_work(true, true);
    expect(after_a_tick(), "L4:active");
    expect(
        stored(RUNS),
        "1 ended 7 its command exited; 2 ended - no; 3 ended - the node went down; 4 waiting - -");
}
