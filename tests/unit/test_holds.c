/* What the requests that are short keep from later ones. */
#include "launcher/leases/holds.h"
#include "tests/unit/support.h"

static struct inventory inventory;

static struct demand demand_for(const char *gres)
{
    struct demand demand;

    expect_ok(demand_of_request(scratch, &(struct request){.gres = gres}, &demand, &problem));
    demand.cpus_may_share = true;
    return demand;
}

/* A request of uid 1. */
static void add(struct holds *holds, const char *gres, bool only_from_own_user, int64_t not_before)
{
    inventory = inventory_of("Name=gpu Type=a100 File=/dev/nvidia0\n"
                             "Name=gpu Type=tesla File=/dev/nvidia1",
                             "pack:1 core:4 pu:1");
    holds_add(scratch, holds,
              (struct hold){format("L%zu", holds->n + 1), "ana", 1, only_from_own_user,
                            demand_for(gres), SHORT_OF_GRES, not_before,
                            ledger_new(scratch, &inventory)});
}

static const char *weighed(const struct holds *holds, uid_t uid, const char *gres, int64_t over_by)
{
    struct ledger ledger = ledger_new(scratch, &inventory);
    struct demand demand = demand_for(gres);
    struct bid bid = {.uid = uid, .demand = &demand, .over_by = over_by};

    assert_int_equal(allocate(scratch, &ledger, &demand, &bid.allocation), SHORT_OF_NOTHING);
    const struct hold *hold = holds_weigh(scratch, holds, ledger, &bid);
    return hold ? format("waits for %s", hold->id)
                : format("%s%s%s", bid.allocation.counts[0] ? "a100" : "tesla",
                         bid.passed ? " before " : "", or_else(bid.passed, ""));
}

TEST(a_later_request_steps_aside_or_ends_in_time_or_waits)
{
    struct holds holds = {0};

    add(&holds, "gpu:a100", false, 100);
    expect(weighed(&holds, 2, "gpu", INT64_MAX), "tesla");
    expect(weighed(&holds, 2, "gpu:a100", 100), "a100 before L1");
    expect(weighed(&holds, 2, "gpu:a100", 101), "waits for L1");
    add(&holds, "gpu:tesla", true, 100);
    expect(weighed(&holds, 2, "gpu", INT64_MAX), "tesla");
    expect(weighed(&holds, 1, "gpu", INT64_MAX), "waits for L2");
}

TEST(a_hold_is_left_out_only_if_an_earlier_one_keeps_as_much_as_soon_from_as_many)
{
    static const struct {
        const char *first, *second;
        bool first_is_own;
        int second_from, count;
    } cases[] = {
        {"gpu:2", "gpu:a100", false, 100, 1},
        {"gpu:2", "gpu:a100", false, 99, 2},
        {"gpu:2", "gpu:a100", true, 100, 2},
        {"gpu:a100", "gpu:2", false, 100, 2},
    };

    EACH (c, cases, ARRAY_SIZE(cases)) {
        struct holds holds = {0};
        add(&holds, c->first, c->first_is_own, 100);
        add(&holds, c->second, false, c->second_from);
        assert_int_equal(holds.n, c->count);
    }
}
