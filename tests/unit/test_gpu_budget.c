/* GPU memory and its shares in `gres status`, its JSON, the metrics, topo and check. */
#include <stdlib.h>

#include "launcher/allocate/allocate.h"
#include "launcher/check/checks.h"
#include "launcher/cli/metrics.h"
#include "launcher/show/diagram.h"
#include "launcher/show/finding_list.h"
#include "tests/unit/reports.h"
#include "tests/unit/support.h"

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define expect_part(text, part) expect(strstr((text), (part)) ? (part) : (text), (part))

static struct inventory inventory;
static struct load loads[4];
static const struct node node = {.name = "n1", .set_up = true};

/* Four cards of 40G, of which the driver keeps 1G. The third has shards. */
static struct status idle_node(void)
{
    inventory = inventory_of("Name=gpu Type=a40 File=/dev/nvidia[0-3]\n"
                             "Name=shard Count=4 File=/dev/nvidia2",
                             "core:64 pu:1");
    EACH (gres, inventory.gres.at, inventory.gres.n) {
        gres->memory = 40 * GIB;
        gres->room = 39 * GIB;
        gres->keeping = KEPT_BY_WATCH;
        loads[gres->index] = (struct load){gres->index, -1, 0, 40 * GIB, false};
    }
    return (struct status){.node = &node, .inventory = &inventory, .usage = {NULL, loads, 4}};
}

static void report_use(struct status *status, const char *id, int index, int64_t used)
{
    *PUSH(scratch, status->usage.shares, status->usage.n_shares) =
        (struct share_use){id, index, used, inventory.gres.at[index].keeping};
    loads[index].memory_used += used;
}

static void add_share(struct status *status, const char *user, const char *id, int index,
                      int64_t size, int64_t used)
{
    struct grant *lease = lease_for(&status->records, &inventory, user, id, "none:0");

    *PUSH(scratch, lease->gres, lease->n_gres) = gres_held(&inventory.gres.at[index], 1, size);
    report_use(status, id, index, used);
}

static struct status busy_node(void)
{
    struct status status = idle_node();

    add_share(&status, "ana", "L1", 0, 8 * GIB, 12 * GIB);
    add_share(&status, "bob", "L2", 0, 16 * GIB, 4 * GIB);
    lease_for(&status.records, &inventory, "cy", "L3", "gpu");
    loads[1].memory_used = 10 * GIB;
    lease_settle_shares(lease_for(&status.records, &inventory, "di", "L4", "shard"), true);
    report_use(&status, "L4", 2, 0);
    return status;
}

static const char *drawn(struct status status)
{
    struct screen screen = {.text = {.pool = scratch}};

    status_draw(&screen, &status);
    return text_get(&screen.text);
}

static struct budget budget_at(struct status status, int index)
{
    return status_budgets(scratch, &status)[index];
}

TEST(shares_a_whole_gpu_and_shards)
{
    expect(strstr(drawn(busy_node()), "GPU memory"),
           "GPU memory\n"
           "GRES   MEMORY                  SIZE  LEASED  USED   FREE  FITS  KEPT BY\n"
           "gpu 0  [#######======!!.....]   40G   25.5G   16G  10.2G    9G  watch\n"
           "gpu 1  [#####===============]   40G     40G   10G      0     -  watch\n"
           "gpu 2  [=====...............]   40G    9.8G     0  29.2G     -  watch\n"
           "gpu 3  [....................]   40G       0     0    39G   38G  watch\n"
           "# used   = leased, not used   ! used, not leased   . free\n"
           "\nShares\n"
           "GRES   HOLDER  GRANT  SHARE  LIMIT  USED  KEPT BY  NOTE\n"
           "gpu 0  ana     L1        8G   8.8G   12G  watch    3.2G over\n"
           "gpu 0  bob     L2       16G  16.8G    4G  watch\n"
           "gpu 2  di      L4        9G   9.8G     0  watch\n");
    expect_part(drawn(busy_node()), "gpu 0    a40   shared    ana (8G) ");
}

TEST(the_least_share_and_the_least_room_both_show)
{
    struct status status = idle_node();

    add_share(&status, "ana", "L1", 0, 64 * MIB, MIB);
    add_share(&status, "ana", "L2", 1, 39 * GIB - 2 * CONTEXT_OVERHEAD - 64 * MIB, 0);
    add_share(&status, "ana", "L3", 3, 39 * GIB - 2 * CONTEXT_OVERHEAD - 63 * MIB, 0);
    const char *text = drawn(status);
    expect_part(text, "gpu 0  [#=..................]");
    expect_part(text, "gpu 1  [===================.]   40G   38.2G     0   832M   64M");
    expect_part(text, "gpu 1    a40   shared");
    expect_part(text, "gpu 3    a40   full");
}

static bool is_leased(const struct status *status, int64_t size)
{
    struct ledger ledger = ledger_new(scratch, &inventory);
    struct allocation allocation;
    struct demand demand;

    EACH_GRANT (grant, &status->records)
        ledger_book(&ledger, grant);
    expect_ok(demand_of_request(scratch, &(struct request){.indexes = ids("0"), .gpu_share = size},
                                &demand, &problem));
    return allocate(scratch, &ledger, &demand, &allocation) == SHORT_OF_NOTHING;
}

TEST(what_fits_is_what_the_allocator_gives)
{
    struct status status = idle_node();

    add_share(&status, "ana", "L1", 0, 5000 * MIB, GIB);
    int64_t fits = budget_at(status, 0).fits;
    assert_true(is_leased(&status, fits));
    assert_false(is_leased(&status, fits + 1));

    loads[0].memory_used += 2 * GIB;
    assert_int_equal(budget_at(status, 0).fits, fits - 2 * GIB);
    status.outages = (struct outage[5]){{OUTAGE_DRAINED, "fan", 0}};
    assert_int_equal(budget_at(status, 0).fits, 0);
}

TEST(a_silent_driver_leaves_the_leases_known)
{
    struct status status = busy_node();

    status.usage = (struct usage){0};
    expect_part(drawn(status), "gpu 0  [=============.......]   40G   25.5G     ?  13.5G   12G");
    expect_part(drawn(status), "ana     L1        8G   8.8G     ?  watch\n");
    const char *text = metrics_format(scratch, &(struct measurements){.status = &status});
    expect_part(text, "size_bytes{name=\"gpu\",index=\"0\",type=\"a40\"} 42949672960\n");
    assert_null(strstr(text, "used_bytes"));
}

TEST(a_jobs_shards_are_their_part_and_large_figures_fit_a_terminal)
{
    struct status status = idle_node();

    status.share_rules.by_scheduler = true;
    lease_for(&status.records, &inventory, "ana", "7", "shard:2");
    expect_part(drawn(status),
                "gpu 2  [==========..........]   40G   19.5G     0  19.5G  scheduler");
    assert_null(strstr(drawn(status), "Shares"));

    status = idle_node();
    status.share_rules.advisory = true;
    inventory.gres.at[0].memory = inventory.gres.at[0].room = 500 * GIB + 100 * MIB;
    add_share(&status, "a_long_user_name", "L123456", 0, 100 * GIB + 100 * MIB, 201 * GIB + MIB);
    struct strv lines = split(scratch, strstr(drawn(status), "GPU memory"), "\n");
    EACH_STRING (line, lines)
        expect(strlen(*line) <= 80 ? "" : *line, "");
}

TEST(the_way_follows_the_policy)
{
    struct gres capped = {.room = GIB, .keeping = KEPT_BY_DMEM}, mute = {.room = GIB};

    assert_int_equal(way_of((struct share_rules){0}, &capped), WAY_DMEM);
    assert_int_equal(way_of((struct share_rules){.unenforced = true}, &capped), WAY_ADVISORY);
    /* Only GpuMemory=advisory lets a GPU without a way be shared. */
    assert_int_equal(way_of((struct share_rules){.unenforced = true}, &mute), WAY_NONE);
    assert_int_equal(way_of((struct share_rules){.advisory = true}, &mute), WAY_ADVISORY);
    assert_int_equal(way_of((struct share_rules){.advisory = true}, &(struct gres){0}), WAY_NONE);
    assert_int_equal(most_share_of((struct share_rules){0}, &mute), 0);
}

static const char *member(json_t *object, const char *list, size_t position, const char *key)
{
    char *dumped =
        json_dumps(json_object_get(json_array_get(json_object_get(object, list), position), key),
                   JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(12));
    char *copy = pool_strdup(scratch, or_else(dumped, "missing"));

    free(dumped);
    for (char *quote; (quote = strchr(copy, '"'));)
        *quote = '\'';
    return copy;
}

TEST(as_json)
{
    struct ticket ticket = {.id = "L5", .request = {.gres = "gpu:1", .gpu_share = GIB}};
    struct status status = busy_node();

    status.records.tickets = &ticket;
    status.records.n_tickets = 1;
    /* The cap of ana's share did not take. */
    inventory.gres.at[0].keeping = status.usage.shares[1].keeping = KEPT_BY_DRIVER;
    json_t *object = status_json(scratch, &status);
    expect(member(object, "gres", 0, "gpu_memory"),
           "{'size':42949672960,'usable':41875931136,'max_share':41070624768,'kept_by':'driver',"
           "'leased':27380416512,'used':17179869184,'free':11005853696,"
           "'largest_share':10200547328,'shares':["
           "{'grant':'L1','user':'ana','size':8589934592,'limit':9395240960,'used':12884901888,"
           "'over':true,'kept_by':'watch'},"
           "{'grant':'L2','user':'bob','size':17179869184,'limit':17985175552,'used':4294967296,"
           "'over':false,'kept_by':'driver'}]}");
    expect(member(object, "gres", 0, "free"), "0");
    expect(member(object, "gres", 0, "holders"),
           "[{'grant':'L1','user':'ana','count':0.2},{'grant':'L2','user':'bob','count':0.4}]");
    expect(member(object, "gres", 4, "holders"), "[{'grant':'L4','user':'di','count':1}]");
    expect(member(object, "gres", 4, "gpu_memory"), "null");
    expect_part(member(object, "grants", 0, "gres"), "'share':8589934592,'share_limit':9395240960");
    expect(member(object, "queue", 0, "gpu_mem"), "1073741824");
    expect(member(object, "queue", 0, "min_gpu_mem"), "null");
    json_decref(object);
}

#define GPU0 "{name=\"gpu\",index=\"0\",type=\"a40\""

TEST(as_metrics)
{
    struct status status = busy_node();
    const char *text = metrics_format(scratch, &(struct measurements){.status = &status});

    expect_part(text, "\ngres_free" GPU0 "} 0\n");
    expect_part(text, "\ngres_held" GPU0 ",user=\"bob\"} 0.4\n");
    expect_part(text, "\ngres_gpu_memory_size_bytes" GPU0 "} 42949672960\n");
    expect_part(text, "\ngres_gpu_memory_leased_bytes" GPU0 "} 27380416512\n");
    expect_part(text, "\ngres_gpu_memory_free_bytes" GPU0 "} 11005853696\n");
    expect_part(text, "\ngres_gpu_largest_share_bytes" GPU0 "} 10200547328\n");
    expect_part(text, "\ngres_gpu_shares_kept_by" GPU0 ",way=\"watch\"} 1\n");
    expect_part(text, "\ngres_share_used_bytes" GPU0
                      ",user=\"ana\",grant=\"L1\",way=\"watch\"} 12884901888\n");
}

static const char *topo(struct status status)
{
    struct diagram diagram =
        diagram_build(scratch, &inventory, &status.records, &(struct idset){0}, 0);
    struct screen screen = {.text = {.pool = scratch}};

    diagram_draw(&screen, &diagram);
    return text_get(&screen.text);
}

TEST(topo_has_a_letter_for_each_share)
{
    struct status status = busy_node();

    expect_part(topo(status), "gpu 0 a40    AB. ");
    expect_part(topo(status), "L1     8G of gpu 0 (a40)");
    add_share(&status, "eve", "L5", 0, 12 * GIB, 0);
    expect_part(topo(status), "gpu 0 a40    ABE ");
    for (int i = 0; i < 9; i++)
        add_share(&status, "fay", format("L1%d", i), 3, GIB, 0);
    expect_part(topo(status), "gpu 3 a40    FGHIJK*. ");
}

static const char *checked(const char *policy, struct driver_gpu *told, size_t n_told)
{
    struct view view = {.inventory = inventory, .drivers = {.gpus = told, n_told}};
    struct screen screen = {.text = {.pool = scratch}};
    struct findings findings = {.pool = scratch};

    expect_ok(policy_of(policy, &view.policy));
    check_shares(&findings, &view);
    findings_draw(&screen, &findings);
    return text_get(&screen.text);
}

TEST(check_names_the_way_and_what_a_hard_cap_lacks)
{
    struct driver_gpu told[] = {{"/dev/nvidia0", .has_limits = false},
                                {"/dev/nvidia1", .has_limits = false},
                                {"/dev/nvidia2", .has_limits = true}};

    (void)idle_node();
    inventory.gres.at[3].keeping = KEPT_BY_DMEM;
    const char *text = checked("", told, 3);
    expect_part(text, "note: gpu 0-1 (a40): shares have no hard cap;");
    expect_part(text, "(watch)\n  fix: for a hard cap, install release 615");
    expect_part(text, "enable nvidia-persistenced");
    expect(strstr(text, "gpu 3"), "gpu 3 (a40): the kernel's dmem controller refuses an allocation "
                                  "over a share (dmem)\n");
    told[2].stays_awake = true;
    expect_part(checked("", told, 3), "misc cgroup controller");
    expect_part(checked("GpuMemory=advisory", told, 3),
                "(advisory)\n  fix: with GpuMemory=enforce they are kept by dmem");
    expect_part(checked("Mode=audit", told, 3), "with Mode=enforce they are kept by watch");

    inventory = inventory_of("Name=gpu File=/dev/dri/renderD128", "core:2 pu:1");
    expect(checked("", NULL, 0), "");
    inventory.gres.at[0].pci = "0000:01:00.0";
    expect_part(checked("", NULL, 0), "is not known (none)\n  fix: a hard cap needs Linux 6.14");
}
