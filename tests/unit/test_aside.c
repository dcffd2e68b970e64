/* Runs that are held or over their array's limit, and where the queue lists them. */
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"

static void submit(uid_t uid, size_t count, int most_at_once)
{
    struct ticket ticket = {.request.gres = "gpu", .most_at_once = most_at_once};

    assert_non_null(fake_submit_runs(uid, (struct run){.ticket = ticket}, count));
}

TEST(holds_and_the_order_outlast_a_reboot)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, 5, 0);
    expect(fake_move(ANA, "L1", MOVE_HOLD), "L1");
    expect(fake_move(0, "L2", MOVE_HOLD), "L2");
    expect(fake_move(ANA, "L5,L4", MOVE_TO_TOP), "L4-L5");
    expect(after_a_reboot(), "L5:active");
    expect(after_run(ANA, "L5", 0), "L4:active");
    after_run(ANA, "L4", 0);
    expect(after_run(ANA, "L3", 0), "");
    expect(listed_queue(), "L1: gres unhold L1; L2: gres unhold L2, by root");
}

TEST(only_root_lifts_roots_hold_and_no_user_moves_anothers_run)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, 2, 0);
    fake_move(0, "L1", MOVE_HOLD);
    expect(fake_move(BEN, "L1-L2", MOVE_HOLD), FAILS "you have no submitted run");
    expect(fake_move(ANA, "L1-L2", MOVE_HOLD), "L1-L2");
    expect(fake_move(ANA, "L1-L2", MOVE_UNHOLD),
           "L2; run L1 is held by root, who alone can unhold it");
    expect(fake_move(0, "L1-L2", MOVE_UNHOLD), "L1");
    expect(after_upkeep(), "L1:active");
}

TEST(each_array_has_its_own_limit_and_leaves_the_rest_to_others)
{
    fake_boot("Name=gpu File=/dev/nvidia[0-4]", "");
    submit(ANA, 4, 2);
    submit(ANA, 2, 1);
    submit(BEN, 0, 0);
    expect(after_upkeep(), "L1:active L2:active L5:active L7:active");
    (void)fake_begin(ANA, "L1");
    fake_move(ANA, "L4", MOVE_TO_TOP);
    expect(after_upkeep(), "L1:active L2:active L5:active L7:active");
    expect(after_run(ANA, "L2", 1), "L1:active L4:active L5:active L7:active");
    expect(listed_queue(), "L3: a run of L1-L4 to end, as at most 2 run at once; "
                           "L6: a run of L5-L6 to end, as at most 1 runs at once");
}

TEST(a_held_run_does_not_count_against_its_arrays_limit)
{
    fake_boot(THREE_GPUS, "");
    submit(ANA, 3, 1);
    fake_move(ANA, "L1", MOVE_HOLD);
    expect(after_upkeep(), "L2:active");
    fake_move(ANA, "L1", MOVE_UNHOLD);
    expect(after_upkeep(), "L2:active");
    expect(after_run(ANA, "L2", 0), "L1:active");
}

TEST(the_listing_has_the_line_in_its_order_and_then_those_set_aside)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, 10, 0);
    submit(BEN, 0, 0);
    fake_cancel(ANA, "L3-L7");
    fake_move(ANA, "L2", MOVE_HOLD);
    expect(after_upkeep(), "L1:active");
    fake_move(ANA, "L10", MOVE_TO_TOP);
    after_upkeep();
    expect(listed_queue(), "L10: gpu, held by ana (L1); L8: its turn, after L10; L9: its turn, "
                           "after L8; L11: gpu, held by ana (L1); L2: gres unhold L2");
}
