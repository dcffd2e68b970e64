/* Submitted runs that take turns in a reservation. */
#include "launcher/ending/end_grant.h"
#include "launcher/leases/within.h"
#include "tests/unit/fake/node.h"

#define GPU ((struct request){.gres = "gpu"})
#define ALL ((struct request){0})

static void reserve_two(const char *policy)
{
    fake_boot(THREE_GPUS, policy);
    assert_non_null(fake_reserve(ANA, (struct request){.gres = "gpu:a100:2", .cpus = 4}));
}

static const char *submit(uid_t uid, const char *within, struct request request, size_t count)
{
    return fake_submit_runs(uid, (struct run){.ticket = {.request = request, .within = within}},
                            count);
}

static const char *part_of(const char *id)
{
    struct grant lease = recorded(ANA, id), part;
    struct strv files = {0};

    assert_int_equal(lease.n_gres, 0);
    if (IN_VIEW(within_grant(view, &lease, &part)) < 0)
        return NULL;
    grant_add_files(scratch, &part, &files);
    return format("%s %s @%s", part.id, joined(files), ids_text(part.cpus));
}

static void release_reservation(void)
{
    struct grant reservation = recorded(ANA, "L1");

    expect_done(grant_end(view, &reservation, BECAUSE(END_RELEASED, RELEASED_BY "ana")));
}

TEST(runs_share_it_without_overlap_and_never_take_a_gpu_outside)
{
    reserve_two("");
    submit(ANA, "L1", (struct request){.gres = "gpu", .cpus = 2}, 3);
    expect(after_upkeep(), "L1:active L2:active L3:active");
    expect(part_of("L2"), "L2,L1 /dev/nvidia0 @0-1");
    expect(part_of("L3"), "L3,L1 /dev/nvidia1 @2-3");
    expect(listed_queue(), "L4: its turn in reservation L1");
    expect(after_run(ANA, "L3", 0), "L1:active L2:active L4:active");
    expect(part_of("L4"), "L4,L1 /dev/nvidia1 @2-3");
    expect(fake_reserve(BEN, GPU), "L5: gpu 2 (tesla)");
}

TEST(a_run_that_needs_all_runs_alone_and_is_not_passed)
{
    reserve_two("");
    submit(ANA, "L1", GPU, 0);
    submit(ANA, "L1", ALL, 0);
    submit(ANA, "L1", GPU, 0);
    expect(after_upkeep(), "L1:active L2:active");
    expect(after_run(ANA, "L2", 0), "L1:active L3:active");
    expect(part_of("L3"), "L3,L1 /dev/nvidia0 /dev/nvidia1 @0-3");
    expect(after_run(ANA, "L3", 0), "L1:active L4:active");
}

TEST(each_reservation_has_its_own_line_which_top_and_hold_change)
{
    reserve_two("");
    fake_reserve(BEN, GPU);
    fake_submit(CY, (struct request){.gres = "gpu:3"});
    submit(ANA, "L1", ALL, 3);
    submit(BEN, "L2", ALL, 2);
    fake_move(ANA, "L6", MOVE_TO_TOP);
    fake_move(BEN, "L7", MOVE_HOLD);
    expect(after_upkeep(), "L1:active L2:active L6:active L8:active");
}

TEST(a_run_needs_a_reservation_of_its_users_that_has_enough)
{
    reserve_two("");
    fake_submit(ANA, GPU);
    after_upkeep();
    expect(submit(BEN, "L1", GPU, 0), FAILS "you have no reservation L1");
    expect(submit(ANA, "L2", GPU, 0), FAILS "you have no reservation L2");
    expect(submit(ANA, "L9", GPU, 0), FAILS "you have no reservation L9");
    expect(submit(ANA, "L1", (struct request){.gres = "gpu:3"}, 0), FAILS "can only narrow");
    expect(submit(ANA, "L1", (struct request){.gres = "gpu:tesla"}, 0), FAILS "can only narrow");
    expect(submit(ANA, "L1", (struct request){.cpus = 5}, 0), FAILS "can only narrow");
    expect(submit(ANA, "L1", (struct request){.gres = "gpu", .gpu_share = 1 << 30}, 0),
           FAILS "--gpu-mem is for a new lease");
}

TEST(the_quota_and_the_default_time_do_not_count_twice)
{
    reserve_two("MaxGRES=gpu:2 DefaultTime=1h");
    submit(ANA, "L1", ALL, 0);
    expect(after_upkeep(), "L1:active L2:active");
    assert_int_equal(fake_begin(ANA, "L2").end, 0);
}

TEST(its_end_ends_its_runs_and_they_can_be_retried_in_another)
{
    reserve_two("");
    submit(ANA, "L1", GPU, 3);
    after_upkeep();
    (void)fake_begin(ANA, "L2");
    release_reservation();
    assert_null(part_of("L3"));
    expect(after_upkeep(), "");
    expect(run_states(ANA, "L2-L4"), "failed cancelled cancelled");
    expect(stored("SELECT DISTINCT substr(reason, 1, 28) FROM runs"),
           "its reservation L1 has ended");
    expect(listed_queue(), "");

    fake_reserve(ANA, GPU);
    expect(fake_retry(ANA, &(struct retry){.only_failed = true, .within = "L5"}), "L6-L8");
    expect(after_upkeep(), "L5:active L6:active");
}

TEST(its_line_outlasts_a_reboot)
{
    reserve_two("");
    submit(ANA, "L1", ALL, 3);
    after_upkeep();
    (void)fake_begin(ANA, "L2");
    expect(after_a_reboot(), "L1:active L3:active");
    expect(run_states(ANA, "L2-L4"), "failed waiting waiting");
}

TEST(after_its_end_only_a_run_that_named_its_gpus_is_retried_in_the_queue)
{
    reserve_two("DefaultTime=1h");
    submit(ANA, "L1", GPU, 0);
    submit(ANA, "L1", ALL, 0);
    release_reservation();
    after_upkeep();
    expect(fake_retry(ANA, &(struct retry){.list = "L3"}), FAILS "name another with -j");
    expect(fake_retry(ANA, &(struct retry){.list = "L2"}), "L4");
    expect(after_upkeep(), "L4:active");
    assert_null(recorded(ANA, "L4").within);
    assert_int_equal(run_of(ANA, "L4").ticket.request.time, 3600);
}

TEST(no_run_starts_on_a_gpu_that_has_failed_and_the_others_pass_one_that_needs_it)
{
    reserve_two("");
    fake.missing = "/dev/nvidia0";
    submit(ANA, "L1", ALL, 0);
    submit(ANA, "L1", (struct request){.gres = "gpu:2"}, 0);
    submit(ANA, "L1", GPU, 2);
    expect(after_upkeep(), "L1:active L4:active");
    expect(part_of("L4"), "L4,L1 /dev/nvidia1 @0-3");
#define WHY "its turn in reservation L1, as gpu 0 is missing: there is no /dev/nvidia0; "
    expect(listed_queue(), "L2: " WHY "L3: " WHY "L5: its turn in reservation L1");

    fake.missing = NULL;
    expect(after_upkeep(), "L1:active L4:active");
    assert_null(strstr(listed_queue(), "missing"));
    expect(after_run(ANA, "L4", 0), "L1:active L2:active");
}

TEST(no_run_starts_while_the_driver_hangs)
{
    reserve_two("");
    fake.driver = DRIVER_HANGS;
    fake.hangs_for_good = true;
    submit(ANA, "L1", ALL, 0);
    expect(after_upkeep(), "L1:active");
    expect(listed_queue(), "L2: its turn in reservation L1, as the GPU driver hangs");
    fake.driver = DRIVER_ANSWERS;
    expect(after_upkeep(), "L1:active L2:active");
}

TEST(runs_that_ask_for_no_gpu_take_turns_too)
{
    reserve_two("");
    submit(ANA, "L1", (struct request){.gres = "gpu:0"}, 3);
    expect(after_upkeep(), "L1:active L2:active");
}
