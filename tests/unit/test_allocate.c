/* Which GRES and cores a request gets. Each core here is one CPU, with the same number. */
#include "tests/unit/support.h"

#include "launcher/allocate/allocate.h"
#include "launcher/allocate/pick_cores.h"

#define TWO_SOCKETS "pack:2 core:8 pu:1"
#define FOUR_GPUS \
    "Name=gpu Type=tesla File=/a Cores=0-7\nName=gpu Type=rtx File=/b Cores=0-7\n" \
    "Name=gpu Type=rtx File=/c Cores=8-15\nName=gpu Type=rtx_ti File=/d Cores=8-15\n"
#define SLICES \
    "Name=gpu Type=1g.5gb MultipleFiles=/p,/dev/nvidia-caps/1\n" \
    "Name=gpu Type=1g.5gb MultipleFiles=/p,/dev/nvidia-caps/2\n"

static struct inventory inventory;
static struct ledger ledger;
static struct wants quota;
static struct grant last;

static void node(const char *gres_conf, const char *topology, const char *shared_cores)
{
    struct policy policy;

    inventory = inventory_of(gres_conf, topology);
    ledger = ledger_new(scratch, &inventory);
    quota = (struct wants){0};
    expect_ok(policy_of(format("SharedCores=%s", shared_cores), &policy));
    ledger.kept = cores_kept(&inventory, &policy.everyone.of[SET_SHARED_CORES]);
}

/* Books the request, or queues it. "gpu0 seat*2 @0-3" is what it got; a '!' marks other cores. */
static const char *lease_for(struct request request)
{
    static const char *const waits[] = {NULL, "waits for GRES", "over quota", "waits for cores"};
    struct text got = {.pool = scratch};
    struct allocation allocation;
    struct demand demand;

    if (demand_of_request(scratch, &request, &demand, &problem) < 0)
        return NULL;
    demand.quota = quota;
    if (demand_check(scratch, &ledger, &demand, &problem) < 0)
        return NULL;
    enum shortage shortage = allocate(scratch, &ledger, &demand, &allocation);
    if (shortage) {
        ledger_await(&ledger, &demand, shortage);
        return waits[shortage];
    }

    last = (struct grant){0};
    allocation_fill(scratch, &inventory, &allocation, &last);
    ledger_book(&ledger, &last);
    EACH (gres, last.gres, last.n_gres)
        text_add(
            &got, "%s ",
            gres_text(
                &(struct gres){.name = gres->name, .index = gres->index, .count = gres->count}, 1));
    return format("%s@%s%s", text_get(&got), ids_text(last.cpus), last.unbound ? "!" : "");
}

#define lease(...) lease_for((struct request){.gres = __VA_ARGS__})

TEST(types_match_exactly_or_else_in_part)
{
    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease("gpu:RTX:2"), "gpu1 gpu2 @0-3,8-11");
    expect(lease("gpu:tes"), "gpu0 @4-7");
    expect(lease("gpu:rtx:3"), FAILS "gpu:rtx:3 can never be met: n1 has gpu:tesla:1,gpu:rtx:2,");
    expect(lease("fpga"), FAILS "fpga:1 can never be met");
    expect(lease("gpu:rtx"), "waits for GRES");
}

TEST(an_untyped_item_leaves_a_typed_one_its_gpu)
{
    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease("gpu:1,gpu:tesla:1"), "gpu0 gpu1 @0-7");
}

TEST(by_index)
{
    node(FOUR_GPUS "Name=shard Count=16", TWO_SOCKETS, "auto");
    expect(lease(NULL, .indexes = ids("1,3")), "gpu1 gpu3 @0-3,8-11");
    expect(lease("shard:2", .indexes = ids("2")), "shard2*2 @12-13");
    expect(lease(NULL, .indexes = ids("0,4")), FAILS "at index 0,4 can never be met");
    expect(lease("gpu:rtx", .indexes = ids("0")), FAILS "can never be met");
    expect(lease("gpu:3", .indexes = ids("0-1")), FAILS "--index names 2 GRES");
    expect(lease(NULL, .cpus = -1), FAILS "less than nothing");
}

TEST(several_gpus_come_from_one_socket)
{
    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease("gpu"), "gpu0 @0-3");
    expect(lease("gpu:2"), "gpu2 gpu3 @8-15");
}

TEST(several_gpus_follow_their_links)
{
    node("Name=gpu File=/a Links=-1,0,0,1\nName=gpu File=/b Links=0,-1,0,4\n"
         "Name=gpu File=/c Links=0,0,-1,0\nName=gpu File=/d Links=1,4,0,-1",
         "core:4 pu:1", "auto");
    expect(lease("gpu:2"), "gpu1 gpu3 @0-1");
}

#define TWO_PAIRS \
    "Name=gpu File=/a Cores=0-3 Links=-1,0,4,0\nName=gpu File=/b Cores=0-3 Links=0,-1,0,4\n" \
    "Name=gpu File=/c Cores=4-7 Links=4,0,-1,0\nName=gpu File=/d Cores=4-7 Links=0,4,0,-1"

TEST(a_link_counts_for_more_than_a_socket)
{
    node(TWO_PAIRS, "pack:2 core:4 pu:1", "auto");
    assert_non_null(after_prefix(lease("gpu:2"), "gpu0 gpu2 @"));
}

TEST(single_gpus_leave_a_pair_whole)
{
    node(TWO_PAIRS, "pack:2 core:4 pu:1", "auto");
    assert_non_null(after_prefix(lease("gpu"), "gpu0 @"));
    assert_non_null(after_prefix(lease("gpu"), "gpu2 @"));
    assert_non_null(after_prefix(lease("gpu:2"), "gpu1 gpu3 @"));
}

TEST(a_whole_gpu_comes_before_a_slice)
{
    node(SLICES "Name=gpu Type=a100 File=/a", "core:3 pu:1", "auto");
    expect(lease("gpu"), "gpu2 @0");
    expect(lease("gpu"), "gpu0 @1");
    expect(lease("gpu:1g.5gb"), "gpu1 @2");
}

TEST(shards_fill_one_gpu_and_exclude_other_uses_of_it)
{
    node("Name=gpu File=/d[0-2]\nName=shard Count=12\nName=mps Count=300", "core:12 pu:1", "auto");
    expect(lease("shard:3"), "shard0*3 @0-2");
    expect(lease("shard:1"), "shard0 @3");
    expect(lease("mps:50"), "mps1*50 @4-5");
    expect(lease("gpu"), "gpu2 @6-9");
    expect(lease("shard:5"), FAILS "can never be met");
    expect(lease("shard:1"), "waits for GRES");
}

TEST(shards_go_where_their_cores_are)
{
    node(FOUR_GPUS "Name=shard Count=16", TWO_SOCKETS, "0-6");
    expect(lease("shard", .cpus = 2), "shard2 @8-9");
    expect(lease("shard:tesla", .cpus = 1), "shard0 @7");
    expect(lease("shard", .cpus = 2, .binding = BINDING_ENFORCE), "shard2 @10-11");
}

TEST(shards_and_a_gpu_in_one_request)
{
    node("Name=gpu File=/d[0-1]\nName=shard File=/d0 Count=2", "core:4 pu:1", "auto");
    expect(lease("gpu,shard:2"), "gpu1 shard0*2 @0-3");
    node("Name=gpu File=/d[0-1]\nName=shard File=/d0 Count=2\nName=mps Count=2", "pu:2", "auto");
    expect(lease("mps,shard:2"), "mps1 shard0*2 @0-1");
}

TEST(counted_gres_are_consumed_and_bring_no_cores)
{
    node("Name=seat Count=3\nName=wire Count=2", "core:2 pu:1", "auto");
    inventory.gres.at[1].no_consume = true;
    expect(lease("seat:2,wire:2"), "seat*2 wire*2 @");
    expect(lease("GRES:seat:wire@2"), "seat wire*2 @");
    expect(lease("seat"), "waits for GRES");
}

TEST(all_or_nothing)
{
    node(FOUR_GPUS "Name=seat", TWO_SOCKETS, "auto");
    expect(lease("seat"), "seat @");
    expect(lease("gpu:tesla,seat"), "waits for GRES");
    assert_int_equal(ledger.used[0], 0);
}

TEST(a_waiter_holds_back_only_what_it_could_use)
{
    node(FOUR_GPUS "Name=shard Count=16", TWO_SOCKETS, "auto");
    expect(lease("gpu:rtx"), "gpu1 @0-3");
    expect(lease("gpu:rtx:2"), "waits for GRES");
    expect(lease("gpu:tesla"), "gpu0 @4-7");
    expect(lease("shard:1"), "shard3 @8");
    expect(lease("gpu:rtx"), "waits for GRES");
}

TEST(quotas)
{
    struct allocation allocation;
    struct demand demand;

    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect_ok(wants_parse(scratch, "gpu:2,gpu:tesla:0", &quota, &problem));
    expect(lease("gpu:3"), FAILS "over your limit of MaxGRES=gpu:2,gpu:tesla:0");
    expect(lease("gpu:tesla"), FAILS "over your limit");
    expect(lease("gpu"), "gpu1 @0-3");

    quota_spend(&inventory.gres, &quota, last.gres);
    expect_ok(demand_of_request(scratch, &(struct request){.gres = "gpu:2"}, &demand, &problem));
    demand.quota = quota;
    assert_int_equal(allocate(scratch, &ledger, &demand, &allocation), SHORT_OF_QUOTA);
}

static const char *kept(const char *shared_cores)
{
    node("Name=gpu File=/a Cores=0-5\nName=gpu File=/b Cores=8-12", TWO_SOCKETS, shared_cores);
    return ids_text(ledger.kept);
}

TEST(shared_cores)
{
    static const struct example examples[] = {
        {"auto", ""},           {"2/socket", "0-1,8-9"},
        {"9/socket", "0-15"},   {"unbound", "6-7,13-15"},
        {"3,14-99", "3,14-15"},
    };
    expect_each(kept, examples);
}

TEST(kept_cores_are_in_no_lease)
{
    node(FOUR_GPUS, TWO_SOCKETS, "2/socket");
    expect(lease("gpu"), "gpu0 @2-4");
    expect(lease(NULL, .cpus = 13), FAILS "the CPUs can never be had: n1 has 12 to lease");
    expect(lease("gpu:3"), "gpu1 gpu2 gpu3 @5-7,10-15");
    expect(ids_text(cores_shared(&ledger, SOURCE_LOCAL)), "0-1,8-9");
}

TEST(by_default_the_shared_cores_are_the_rest_and_never_none)
{
    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease("gpu:2"), "gpu0 gpu1 @0-7");
    expect(ids_text(cores_shared(&ledger, SOURCE_LOCAL)), "8-15");
    expect(lease("gpu:2"), "gpu2 gpu3 @8-15");
    expect(ids_text(cores_shared(&ledger, SOURCE_LOCAL)), "0");

    expect(ids_text(cores_shared(&ledger, SOURCE_SLURM)), "0-15");
    inventory.reserved_cores = ids("7,15");
    expect(ids_text(cores_shared(&ledger, SOURCE_SLURM)), "7,15");
}

TEST(cpus_come_as_whole_cores)
{
    node("Name=gpu File=/a Cores=2-3", "core:4 pu:2(indexes=2*4:1*2)", "auto");
    expect(lease("gpu", .cpus = 3), "gpu0 @2-3,6-7");
    expect(lease(NULL, .cpus = 1), "@0,4");
}

TEST(binding_is_a_preference_unless_enforced)
{
    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease("gpu:tesla", .cpus = 9, .binding = BINDING_ENFORCE), FAILS "too few of them");
    expect(lease("gpu:tesla", .cpus = 7), "gpu0 @0-6");
    expect(lease("gpu:rtx", .cpus = 2), "gpu2 @8-9");
    expect(lease("gpu:rtx", .cpus = 2), "gpu1 @7,10!");

    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease("gpu:rtx_ti", .cpus = 7, .binding = BINDING_DISABLE), "gpu3 @0-6");
    expect(lease("gpu:tesla", .cpus = 2, .binding = BINDING_ENFORCE), "waits for cores");
    expect(lease(NULL, .cpus = 1), "@8");
}

TEST(a_lease_never_waits_for_cores_that_it_did_not_ask_for)
{
    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease(NULL, .cpus = 16), "@0-15");
    expect(lease("gpu:rtx_ti"), "gpu3 @8");
    expect(lease("gpu:tesla", .cpus = 1), "waits for cores");

    node(FOUR_GPUS, TWO_SOCKETS, "0-15");
    expect(lease("gpu"), "gpu0 @");
}

TEST(a_torque_job_keeps_to_the_cores_of_its_gpu)
{
    struct demand demand = {.cpus = 2, .cpus_may_share = true};
    struct allocation allocation;

    node(FOUR_GPUS, TWO_SOCKETS, "auto");
    expect(lease(NULL, .cpus = 8), "@0-7");
    expect_ok(wants_parse(scratch, "gpu:tesla", &demand.wants, &problem));
    assert_int_equal(allocate(scratch, &ledger, &demand, &allocation), SHORT_OF_NOTHING);
    expect(ids_text(allocation.cores), "0-1");
}
