/* The fence, and the properties of a scope. */
#include "tests/unit/support.h"

#include "launcher/allocate/memory_shares.h"
#include "launcher/common/store.h"
#include "pam_gres/confine/limits.h"

static struct node test_node(void)
{
    static struct device devices[] = {{.path = "/dev/a", .number = "/dev/char/195:0"},
                                      {.path = "/dev/alias", .number = "/dev/char/195:0"},
                                      {.path = "/dev/b", .number = "/dev/char/195:1"},
                                      {.path = "/dev/late", .number = NULL}};

    return (struct node){.shared_cpus = ids("0-1"),
                         .open_devices = split(scratch, "char-1 block-*", " "),
                         .devices = devices,
                         .n_devices = ARRAY_SIZE(devices)};
}

static struct gres *add_grant(struct holdings *held, enum grant_state state, const char *files,
                              const char *cpus)
{
    struct grant *grant = PUSH(scratch, held->grants, held->n_grants);

    *grant = (struct grant){.state = state, .cpus = ids(cpus)};
    PUSH(scratch, grant->gres, grant->n_gres)->files = split(scratch, files, " ");
    return grant->gres;
}

static const char *fence_of(const struct holdings *held, bool with_shared)
{
    struct node node = test_node();
    struct fence fence;

    assert_int_equal(fence_compute(scratch, &node, held, with_shared, &fence), 0);
    return format("%s [%s]", joined(fence.files), ids_text(fence.cpus));
}

TEST(fence_is_the_union_of_live_grants)
{
    struct holdings held = {0};

    expect(fence_of(&held, false), " [0-1]");
    add_grant(&held, GRANT_ACTIVE, "parent cap1", "4-5");
    add_grant(&held, GRANT_UNFENCED, "parent cap2", "6");
    add_grant(&held, GRANT_ENDING, "parent cap3", "7");
    add_grant(&held, GRANT_REPORTED, "other", "");
    add_grant(&held, GRANT_ACTIVE, "cap4", "9")->withheld = true;
    expect(fence_of(&held, false), "parent cap1 cap2 other [4-6,9]");
    expect(fence_of(&held, true), "parent cap1 cap2 other [0-1,4-6,9]");
    add_grant(&held, GRANT_ACTIVE, "", "");
    expect(fence_of(&held, false), "parent cap1 cap2 other [0-1,4-6,9]");
    held.grants[0].suspended = true;
    expect(fence_of(&held, false), "parent cap1 cap2 other [0-1,6,9]");
}

TEST(fence_goes_stale_with_the_node)
{
    struct node node = test_node();
    struct holdings held = {0};
    struct fence own, shared;

    add_grant(&held, GRANT_ACTIVE, "/dev/a", "4");
    assert_int_equal(fence_compute(scratch, &node, &held, false, &own), 0);
    assert_int_equal(fence_compute(scratch, &node, &held, true, &shared), 0);
    assert_true(fence_is_current(&shared, &node));
    node.shared_cpus = ids("0");
    assert_false(fence_is_current(&shared, &node));
    assert_true(fence_is_current(&own, &node));
    strv_add(scratch, &node.open_devices, "char-510");
    assert_false(fence_is_current(&own, &node));
}

TEST(scope_opens_its_own_files_by_number)
{
    struct node node = test_node();
    struct scope scope = {.files = split(scratch, "/dev/a /dev/alias /dev/late /dev/unknown", " "),
                          .cpus = ids("4"),
                          .memory = 9};
    struct limits limits;

    assert_int_equal(limits_of_scope(scratch, &node, &scope, &limits), 0);
    expect(joined(limits.devices), "");
    strv_add(scratch, &scope.grants, "7");
    assert_int_equal(limits_of_scope(scratch, &node, &scope, &limits), 0);
    expect(joined(limits.devices), "char-1 block-* /dev/char/195:0");
    expect(ids_text(limits.cpus), "4");
    assert_int_equal(limits.memory, 9);
    scope.files.n = 0;
    assert_int_equal(limits_of_scope(scratch, &node, &scope, &limits), 0);
    expect(joined(limits.devices), "char-1 block-*");
}

static int64_t memory_of(int64_t first, int64_t second, struct scope scope, bool has_shared,
                         struct memory_terms terms)
{
    struct grant grants[] = {{.id = "1", .state = GRANT_ACTIVE, .memory = first},
                             {.id = "2", .state = GRANT_ENDING, .memory = second},
                             {.id = "3", .state = GRANT_REPORTED, .partial = true}};

    scope.grants = split(scratch, scope.unit, ",");
    return fence_memory(&(struct inventory){0},
                        &(struct holdings){.grants = grants, .n_grants = ARRAY_SIZE(grants)},
                        &(struct scopes){&scope, 1}, has_shared, terms);
}

TEST(the_fences_memory_is_a_sum_that_one_unlimited_term_lifts)
{
    struct memory_terms none = {0}, capped = {.login = 40, .shared = 7};
    struct scope no_scope = {0};

    assert_int_equal(memory_of(100, 30, no_scope, false, none), 130);
    assert_int_equal(memory_of(100, 0, no_scope, false, none), 0);
    assert_int_equal(memory_of(100, 30, no_scope, true, none), 0);
    assert_int_equal(memory_of(100, 30, no_scope, true, capped), 77);
    assert_int_equal(memory_of(100, 0, no_scope, false, capped), 80);
    assert_int_equal(memory_of(100, 30, (struct scope){.unit = "1", .memory = 100}, false, capped),
                     130);
    assert_int_equal(memory_of(100, 30, (struct scope){.unit = "1", .in_job = true}, false, capped),
                     70);
    assert_int_equal(memory_of(100, 0, (struct scope){.unit = "2", .command = true}, false, capped),
                     0);
    assert_int_equal(memory_of(100, 30, (struct scope){.unit = "1", .cgroup = "/system.slice/job"},
                               false, capped),
                     70);
    assert_int_equal(memory_of(INT64_MAX, 30, no_scope, false, none), 0);
}

TEST(a_limit_comes_down_no_faster_than_the_use)
{
    assert_int_equal(fence_memory_step(550, 150, 100, 0), 150);
    assert_int_equal(fence_memory_step(550, 150, 330, 0), 480);
    assert_int_equal(fence_memory_step(480, 150, 470, 0), 480);
    assert_int_equal(fence_memory_step(550, 150, 80, 60), 210);
    assert_int_equal(fence_memory_step(0, 150, 330, 0), 480);
    assert_int_equal(fence_memory_step(100, 150, 330, 0), 150);
    assert_int_equal(fence_memory_step(100, 0, 330, 0), 0);
}
