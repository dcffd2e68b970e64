/* What release 0.1.0 stored is whole afterwards, wherever the migration is cut off. */
#include "launcher/records/keep_lasting.h"
#include "launcher/runs/mend.h"
#include "launcher/state/drains.h"
#include "launcher/state/kept_fences.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

#define TICKET(id) "Ticket Id=" id " Uid=61002 User=ben Kind=submit Gres=gpu Binding=prefer\nEnd\n"

static void put_released_files(void)
{
    fake_boot(THREE_GPUS, "");
    put_file("lasting/counter", "Version=1\nCounter Last=300\nEnd\n");
    put_file("lasting/drains/gpu:0",
             "Version=1\nDrain Name=gpu Files=/dev/nvidia0 Reason=the%20fan Since=5\nEnd\n");
    put_file("lasting/fences/61003", "Version=1\nKept Since=7\nEnd\n");
    put_file(
        "lasting/reservations/L1",
        "Version=1\nGrant Id=L1 Uid=61001 User=ana Source=local Kind=reservation State=booked "
        "Cpus=4-5 Start=1000 Note=thesis\n"
        "Gres Name=gpu Type=tesla Index=2 Count=1 Capacity=1 Files=/dev/nvidia2 Named=1\nEnd\n");
    put_file("lasting/ended/61002/L2", "Version=1\nRun Log=/l Start=10 Boot=old Gres=gpu%201 "
                                       "HasStatus=1 Status=7 Until=20 Reason=seven\n" TICKET("L2"));
    put_file("lasting/runs/L2",
             "Version=1\nRun Log=/l Launch=secret Start=10 Boot=old\n" TICKET("L2"));
    put_file("lasting/runs/L3",
             "Version=1\nRun Log=/l Launch=secret Start=30 Boot=old\n" TICKET("L3"));
    put_file("lasting/runs/L4",
             "Version=1\nRun Log=/l Launch=secret Limits=7:777:-1\n" TICKET("L4"));
    *PUSH(scratch, fake.logged, fake.n_logged) =
        (struct logged){"end",
                        NULL,
                        "old",
                        20,
                        {"L2", NULL, "ben", BEN, .usage = "a100:1/1", .start = 10, .status = "7"}};
}

static void expect_all_of_it(void)
{
    expect_done(runs_mend(view));
    tick(view, &(struct wakeups){0});
    expect(all_grants(), "L1:active L4:active");
    expect(recorded(ANA, "L1").note, "thesis");
    expect(recorded(BEN, "L4").gres->files.at[0], "/dev/nvidia1");
    assert_true(fence_is_kept(view, CY) && !fence_is_kept(view, BEN));
    expect(stored("SELECT id, state, status, reason FROM runs"),
           "2 ended 7 seven; 3 ended - the node went down; 4 waiting - -");
    expect(stored("SELECT * FROM launches"), "3 3  secret; 4 4 7:777:-1 secret");
    expect(stored("SELECT id, usage, status FROM history"), "L2 a100:1/1 7; L3 - -");
    expect(stored("SELECT reason, since FROM drains"), "the fan 5");
    expect(fake_submit(ANA, (struct request){.gres = "gpu"}), "L301");
    expect(joined(names_in(scratch, "lasting")), "export gres.db");
}

/* Returns whether the cut came before the end. */
static bool cut_at(int write, bool loses_power)
{
    put_file(format("%d.%d/.keep", write, loses_power), "");
    assert_int_equal(chdir(format("%d.%d", write, loses_power)), 0);
    put_released_files();
    fake.writes = 0;
    fake.first_fault = write;
    fake.faults = KILLED;
    (void)runs_mend(view);
    bool was_cut = fake_worker_is_dead();
    fake.first_fault = 0;
    if (loses_power)
        fake_reboot();
    expect_all_of_it();
    assert_int_equal(chdir(".."), 0);
    return was_cut;
}

TEST(all_is_found_after_a_cut_at_any_write)
{
    int write = 1;

    while (cut_at(write, true) && cut_at(write, false))
        write++;
    assert_true(write > 30);
}

TEST(nothing_is_leased_until_the_old_drains_are_read)
{
    put_released_files();
    expect(fake_reserve(CY, (struct request){.gres = "gpu"}),
           FAILS "the reservations are not known");
}

TEST(files_that_do_not_read_stay_and_a_damaged_drain_still_drains)
{
    fake_boot(THREE_GPUS, "");
    put_file("lasting/drains/gpu:1", "Version=1\nDrain Na");
    put_file("lasting/drains/README", "not a drain");
    put_file("lasting/reservations/L3", "Version=2\nGrant Id=L3\nEnd\n");
    put_file("lasting/runs/L5", "Version=2\nRun Log=/l\n" TICKET("L5"));
    expect_done(runs_mend(view));
    assert_true(drains_load(view).n == 1 && drains_load(view).at->index == 1);
    assert_non_null(strstr(text_get(&fake.journal), "from a newer pam_gres"));
    expect(fake_submit(ANA, (struct request){.gres = "gpu"}), "L6");
    assert_true(access("lasting/runs/L5", F_OK) == 0 &&
                access("lasting/reservations/L3", F_OK) == 0);
}

TEST(a_directory_that_does_not_list_is_not_taken_for_empty)
{
    fake_boot(THREE_GPUS, "");
    put_file("lasting/counter", "Version=1\nCounter Last=300\nEnd\n");
    put_link("lasting/drains", "lasting/drains");
    expect_refusal(runs_mend(view), "cannot list");
    assert_non_null(drains_load(view).unknown);
}
