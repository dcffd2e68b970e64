/* Which way keeps a GPU's shares, and which cgroups get a limit. */
#include "tests/unit/support.h"

#include "launcher/allocate/ledger.h"
#include "launcher/fence/cap_plan.h"
#include "launcher/inventory/dmem.h"
#include "launcher/inventory/keeping.h"

#define G (INT64_C(1) << 30)
#define CAPACITY \
    "nvidia/0000:01:00/vidmem 85899345920\ndrm/0000:7A:00.0/vram 1073741824\n" \
    "drm/0000:03:00.0/vram0 1\ndrm/0000:03:00.0/vram1 1"

static const char *region_at(const char *pci)
{
    return or_else(dmem_region_of(scratch, CAPACITY, pci), "none");
}

TEST(a_region_is_found_by_the_pci_address)
{
    static const struct example examples[] = {{"0000:01:00.0", "nvidia/0000:01:00/vidmem"},
                                              {"0000:7a:00.0", "drm/0000:7A:00.0/vram"},
                                              {"0000:01:00.1", "none"},
                                              {"0000:03:00.0", "none"}};

    expect_each(region_at, examples);
    assert_int_equal(dmem_bytes(scratch, "a max\nb 7", "a"), 0);
    assert_int_equal(dmem_bytes(scratch, "a max\nb 7", "b"), 7);
}

static const char *way_of(struct driver_gpu gpu, const char *controllers, const char *capacity)
{
    struct gres gres = *inventory_of("Name=gpu File=/dev/nvidia0", "core:1 pu:1").gres.at;

    gres.uuid = "GPU-0";
    gres.pci = "0000:01:00.0";
    gpu.file = "/dev/nvidia0";
    gres_find_keeping(scratch, &(struct drivers){.gpus = &gpu, .n_gpus = 1},
                      &(struct controllers){controllers, capacity}, &gres);
    return format("%s %d", keeping_name(gres.keeping), (int)(gres.room / G));
}

TEST(the_first_way_that_the_node_has_is_taken)
{
    struct driver_gpu gpu = {.size = 80 * G,
                             .usable = 79 * G,
                             .has_figures = true,
                             .has_limits = true,
                             .stays_awake = true};

    expect(way_of(gpu, "cpu misc dmem", CAPACITY), "dmem 79");
    expect(way_of(gpu, "cpu misc dmem", ""), "driver 79");
    expect(way_of(gpu, "cpu", NULL), "watch 79");
    gpu.stays_awake = false;
    expect(way_of(gpu, "cpu misc", NULL), "watch 79");
    gpu.has_figures = false;
    expect(way_of(gpu, "cpu misc", NULL), "none 79");
    expect(way_of((struct driver_gpu){0}, "dmem", CAPACITY), "dmem 80");
}

static struct inventory inventory;
static struct allowances allowances;
static struct places places;

static void node(void)
{
    inventory = inventory_of("Name=gpu File=/dev/nvidia[0-1]", "core:1 pu:1");
    EACH (gres, inventory.gres.at, inventory.gres.n) {
        gres->keeping = KEPT_BY_DMEM;
        gres->region = format("r%d", gres->index);
    }
    allowances = (struct allowances){0};
    places = (struct places){.slice = "/u", .active = true};
}

/* `limit` has the overhead in it, and is 0 for all of the GPU. */
static void hold(const char *id, int index, int64_t limit, const char *job_limits)
{
    struct gres held =
        gres_held(&inventory.gres.at[index], 1, limit ? limit * G - CONTEXT_OVERHEAD : 0);

    allowances_add(scratch, &inventory, &(struct grant){.id = id, .gres = &held, .n_gres = 1},
                   job_limits, &allowances);
}

static struct scope *enter(const char *cgroup, const char *grants)
{
    struct scope *scope = PUSH(scratch, places.scopes.at, places.scopes.n);

    *scope = (struct scope){.cgroup = cgroup, .grants = split(scratch, grants, ",")};
    return scope;
}

static const char *planned(bool has_fence)
{
    struct caps caps = caps_plan(scratch, &allowances, &places, has_fence);
    struct strv each = {0};

    EACH (cap, caps.at, caps.n)
        strv_add(scratch, &each, format("%s:%s=%d", cap->cgroup, cap->gpu, (int)(cap->bytes / G)));
    return joined(each);
}

TEST(a_scope_gets_its_own_shares_and_the_slice_all)
{
    node();
    hold("L1", 0, 2, NULL);
    hold("L2", 0, 4, NULL);
    hold("L3", 1, 0, NULL);
    enter("/u/a", "L1");
    enter("/u/b", "L2,L3");
    enter("/u/c", "L3");
    enter("/u/login", "L1")->follows = true;
    expect(planned(true), "/u:r0=6 /u/a:r0=2 /u/b:r0=4");
    expect(planned(false), "/u/a:r0=2 /u/b:r0=4");
}

TEST(a_job_passes_on_its_own_limits_and_no_others)
{
    node();
    hold("7", 0, 0, "r0 1073741824\nr1 max\nnamed 2147483648");
    hold("8", 1, 0, "r0 max\nr1 max");
    enter("/u/a", "7");
    enter("/job", "7")->in_job = true;
    expect(planned(true), "/u:r0=1 /u:named=2 /u/a:r0=1 /u/a:named=2");
    hold("9", 0, 0, NULL);
    expect(planned(true), "/u:named=2 /u/a:r0=1 /u/a:named=2");
}

TEST(a_limit_that_stays_is_in_the_way_only_of_a_grant)
{
    struct cap stale = {"/u", "r0", .in_force = G};

    node();
    hold("L1", 1, 0, NULL);
    assert_false(cap_is_too_low(&stale, &allowances));
    hold("L2", 0, 0, NULL);
    assert_true(cap_is_too_low(&stale, &allowances));
    stale.bytes = G / 2;
    assert_false(cap_is_too_low(&stale, &allowances));
    stale.bytes = 2 * G;
    assert_true(cap_is_too_low(&stale, &allowances));
}
