/* Shares of the node's memory, and booking it. */
#include "launcher/allocate/memory_shares.h"
#include "launcher/ending/end_grant.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

TEST(a_share_is_the_part_of_the_cards_that_a_lease_has)
{
    fake_boot("Name=gpu File=/dev/nvidia[0-2]\n" TWO_SLICES
              "Name=shard Count=4 File=/dev/nvidia1\nName=tape Count=2 Flags=CountOnly\n",
              "");
    struct grant leases[] = {fake_grant(ANA, "L1", "0,2", "0"), fake_grant(ANA, "L2", "3", "0"),
                             fake_grant(BEN, "L3", "5", "0"), fake_grant(BEN, "L4", "6", "0")};
    const int64_t *shares = memory_shares(scratch, &view->inventory, leases, 4, 1600, false);

    expect(format("%d %d %d %d", (int)shares[0], (int)shares[1], (int)shares[2], (int)shares[3]),
           "800 200 100 0");
    leases[3].memory = 1500;
    leases[3].recorded++;
    assert_int_equal(memory_shares(scratch, &view->inventory, leases, 4, 1600, false)[3], 1500);
    shares = memory_shares(scratch, &view->inventory, leases, 4, 1600, true);
    expect(format("%d %d", (int)shares[0], (int)shares[3]), "800 500");
}

TEST(a_lease_without_mem_adds_its_share_and_lifts_no_limit)
{
    fake_boot("Name=gpu File=/dev/nvidia[0-3]\n", "");
    struct grant lease = fake_grant(ANA, "L1", "0", "0");
    struct holdings held = {.grants = &lease, .n_grants = 1};

    assert_int_equal(fence_memory(&view->inventory, &held, &(struct scopes){0}, true,
                                  (struct memory_terms){.shared = 7}),
                     node_memory(&view->inventory) / 4 + 7);
    assert_int_equal(
        fence_memory(&view->inventory, &held, &(struct scopes){0}, false, (struct memory_terms){0}),
        0);
}

TEST(requests_that_do_not_fit_together_take_turns)
{
    struct request large = {.gres = "gpu:a100", .memory = node_memory(&view->inventory) / 3 * 2};

    fake_boot(THREE_GPUS, "");
    large.time = 600;
    expect(fake_reserve(ANA, large), "L1: gpu 0 (a100)");
    assert_non_null(strstr(fake_reserve(BEN, large), "as the memory is booked by ana (L1)"));
    assert_non_null(
        strstr(fake_reserve(CY, (struct request){.memory = 1 << 30}), "earlier request L2"));
    expect(fake_reserve(CY, (struct request){.gres = "gpu:tesla"}), "L4: gpu 2 (tesla)");
    struct grant first = recorded(ANA, "L1");
    expect_ok(grant_end(view, &first, RELEASED));
    tick(view, &(struct wakeups){0});
    expect(all_grants(), "L2:active L3:active L4:active");
}
