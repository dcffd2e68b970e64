/* A user's fence, as the records move it. */
#include "launcher/ending/end_grant.h"
#include "launcher/fence/fence.h"
#include "launcher/holders/strays.h"
#include "launcher/node/follow_hardware.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/renew_terms.h"
#include "launcher/records/systemd.h"
#include "launcher/upkeep/forget_user.h"
#include "pam_gres/confine/cgroup.h"
#include "tests/unit/fake/node.h"

static const char *synced(uid_t uid, unsigned how)
{
    int r = fence_sync(view, uid, how);

    problem = view->error;
    return r < 0 ? NULL : fence_of(uid);
}

static bool is_clean(uid_t uid)
{
    struct holdings holdings;

    expect_ok(store_load_holdings(&view->store, uid, &holdings, &problem));
    return fence_is_clean(view, &holdings);
}

TEST(the_fence_is_the_union_of_the_live_grants)
{
    fake_boot(THREE_GPUS, "NoGrant=deny");
    fake_start(ANA, "session-1.scope", NULL);
    struct grant first = fake_grant(ANA, "L1", "0", "0-1");
    expect(fence_of(ANA), "/dev/nvidia0 @0-1");
    fake_grant(ANA, "L2", "2", "4-5");
    expect(fence_of(ANA), "/dev/nvidia0 /dev/nvidia2 @0-1,4-5");
    expect(fence_of(BEN), "open");

    expect_ok(grant_mark_ending(view, &first, RELEASED));
    fake.name_service_hangs = true;
    expect(synced(ANA, 0), "/dev/nvidia2 @4-5");
}

TEST(a_grant_is_not_active_until_the_kernel_confirms_its_fence)
{
    fake_boot(THREE_GPUS, "");
    fake_start(ANA, "session-1.scope", NULL);
    fake_grant(ANA, "L1", "0", "0-1");

    fake.filters_do_not_take = true;
    expect(fake_reserve(ANA, (struct request){.gres = "gpu:tesla"}), FAILS "kept its old one");
    expect(all_grants(), "L1:active L2:booked");
    fake.filters_do_not_take = false;
    expect(synced(ANA, 0), "/dev/nvidia0 /dev/nvidia2 @0-7");
    expect(all_grants(), "L1:active L2:active");
}

TEST(only_a_policy_that_says_so_lifts_a_fence)
{
    fake_boot(THREE_GPUS, "NoGrant=deny");
    fake_start(ANA, "session-1.scope", NULL);
    fake_grant(ANA, "L1", "0", "0-1");

    view->policy_problem = "a typo";
    assert_true(terms_renew(view, ANA) < 0);
    expect(synced(ANA, FENCE_FORCE), "/dev/nvidia0 @0-1");
    store_remove(&view->store, ANA, "terms", ""); /* as an earlier release left it */
    expect(synced(ANA, FENCE_FORCE), "/dev/nvidia0 @0-1");

    view->policy_problem = NULL;
    expect_ok(policy_of("Match User=ana Exempt=yes", &view->policy));
    expect_ok(terms_renew(view, ANA));
    expect(synced(ANA, 0), "open");

    view->node.exempt_groups = split(scratch, "no-such-group", ",");
    expect_ok(policy_of("NoGrant=deny", &view->policy));
    assert_true(terms_renew(view, ANA) < 0);
    expect(synced(ANA, FENCE_NEEDED), "/dev/nvidia0 @0-1");
}

TEST(a_slice_that_ran_unfenced_is_clean_only_after_a_search)
{
    fake_boot(THREE_GPUS, "");
    struct fake_process *early = fake_start(ANA, "session-1.scope", "/dev/nvidia1");
    fake_start(ANA, "session-2.scope", NULL);
    fake_grant(ANA, "L1", "0", "0-1");
    fake_grant(BEN, "L2", "2", "4-5");
    fake_start(BEN, "session-3.scope", NULL);
    assert_true(is_clean(BEN));

    fence_prove_clean(view, ANA);
    assert_false(is_clean(ANA));
    early->alive = false;
    fence_prove_clean(view, ANA);
    assert_true(is_clean(ANA));

    /* What was open to all until now may be open in any slice. */
    fake_change_inventory(THREE_GPUS "Name=nic File=/dev/nic0", "pack:2 core:2 pu:2");
    assert_non_null(synced(BEN, 0));
    assert_false(is_clean(BEN));
}

TEST(a_damaged_lease_comes_back_with_its_limits)
{
    static const char *const damage[] = {"", "Version=1\nGrant Id=L1\x1a\nEnd\n"};

    fake_boot(THREE_GPUS, "MaxTime=2h");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu:tesla", .time = 600}),
           "L1: gpu 2 (tesla)");
    int64_t end = recorded(ANA, "L1").end;
    EACH (text, damage, ARRAY_SIZE(damage)) {
        put_file(format("state/users/%d/grant.L1", ANA), *text);
        assert_non_null(fake_reserve(BEN, (struct request){.gres = "gpu:a100"}));
        assert_int_equal(recorded(ANA, "L1").end, end);
    }

    put_file(format("state/users/%d/grant.L1", ANA), "");
    put_file(format("state/users/%d/copy.L1", ANA), "");
    fake_enter(ANA, (struct scope){.unit = "gres-run-1.scope", .command = true}, "L1", NULL);
    expect(fake_reserve(CY, (struct request){.gres = "gpu:tesla"}),
           "L4 waits for gpu:tesla, held by ana (L1)");
    struct grant guessed = recorded(ANA, "L1");
    assert_int_equal(guessed.kind, GRANT_RUN);
    assert_int_equal(guessed.end, time(NULL) + 7200);
}

TEST(a_lease_ends_with_its_account_but_not_with_the_directory)
{
    fake_boot(THREE_GPUS, "");
    fake_grant(ANA, "L1", "0", "0-1");
    fake_grant(BEN, "L2", "1", "2-3");
    fake.accounts_are_local = false;
    fake_grant(CY, "L3", "2", "4-5");

    fake_wait(60); /* since the real /etc/passwd last changed */
    fake.names[1] = fake.names[2] = NULL;
    fake.passwd_is_empty = true;
    (void)terms_renew(view, BEN);
    expect(all_grants(), "L1:active L2:active L3:active");

    fake.passwd_is_empty = false;
    fake.names[0] = "newcomer";
    for (uid_t uid = ANA; uid <= CY; uid++)
        (void)terms_renew(view, uid);
    expect(all_grants(), "L1:ending L2:ending L3:active");
}

TEST(a_user_who_has_gone_is_forgotten)
{
    fake_boot(THREE_GPUS, "");
    fake_grant(ANA, "L1", "0", "0-1");
    fake_start(BEN, "session-1.scope", NULL);
    expect_ok(terms_renew(view, BEN));
    expect_ok(terms_renew(view, CY));
    assert_false(user_forget_if_gone(view, CY));

    fake_wait(130);
    fake.loaded_slice = unit_slice_name(scratch, CY);
    assert_false(user_forget_if_gone(view, CY));
    fake.loaded_slice = NULL;
    for (uid_t uid = ANA; uid <= CY; uid++)
        assert_int_equal(user_forget_if_gone(view, uid), uid == CY);
    expect(joined(names_in(scratch, "state/users")), format("%d %d", ANA, BEN));
}

TEST(a_grant_follows_its_cores_going_offline)
{
    fake_boot(THREE_GPUS, "NoGrant=deny");
    fake_grant(ANA, "L1", "2", "4-5");
    fake_enter(ANA, (struct scope){.unit = "session-1.scope"}, "L1", NULL);
    struct all_records records;

    view->inventory.topology.cores[2].offline = true;
    expect_ok(all_records_load(&view->store, &records, &problem));
    grants_follow_hardware(view, &view->node, &records);
    expect(fence_of(ANA), "/dev/nvidia2 @6-7");
    expect(fake_reserve(BEN, (struct request){.gres = "gpu:2", .cpus = 4}),
           "L2: gpu 0 (a100), gpu 1 (a100)");
    expect(ids_text(recorded(BEN, "L2").cpus), "0-3");
    expect(fake_reserve(CY, (struct request){.cpus = 8}), FAILS "has 6 to lease");
}

static int64_t slice_memory(void)
{
    return cgroup_memory_limit(scratch, cgroup_of_user(scratch, ANA, NULL));
}

TEST(the_sites_own_memory_limit_is_never_raised)
{
    fake_boot(THREE_GPUS, "");
    fake_start(ANA, "session-1.scope", NULL);
    expect_ok(systemd_limit(view, unit_slice_name(scratch, ANA),
                            &(struct limits){.memory = 8 << 20}, LIMIT_MEMORY));
    expect_ok(terms_renew(view, ANA));
    fake.filters_do_not_take = true;
    assert_null(synced(ANA, 0));
    fake.filters_do_not_take = false;
    assert_non_null(synced(ANA, 0));
    assert_int_equal(slice_memory(), 8 << 20);

    static const struct {
        const char *policy;
        int64_t mib;
    } steps[] = {{"SharedMemory=2M", 2}, {"Exempt=yes", 8}, {"SharedMemory=20M", 8}, {"", 8}};
    EACH (step, steps, ARRAY_SIZE(steps)) {
        expect_ok(policy_of(step->policy, &view->policy));
        expect_ok(terms_renew(view, ANA));
        assert_non_null(synced(ANA, 0));
        assert_int_equal(slice_memory(), step->mib << 20);
    }
}

TEST(the_limit_leaves_room_for_what_an_ended_job_has_left)
{
    struct grant jobs[2];

    fake_boot(THREE_GPUS, "");
    view->node.source = SOURCE_SLURM;
    for (int i = 0; i < 2; i++) {
        jobs[i] = fake_grant(ANA, i ? "8" : "7", i ? "0" : "2", i ? "0-1" : "4-5");
        jobs[i].memory = (i ? 150 : 400) << 20;
        expect_ok(grant_save(view, &jobs[i]));
    }
    struct fake_process *login =
        fake_enter(ANA, (struct scope){.unit = "session-1.scope"}, "7", NULL);
    assert_non_null(synced(ANA, 0));
    assert_int_equal(slice_memory(), 550 << 20);

    login->memory = 60 << 20;
    expect_ok(grant_end(view, &jobs[0], BECAUSE(END_JOB_OVER, "it is over")));
    assert_int_equal(slice_memory(), 210 << 20);
    login->memory = 3 << 20;
    assert_non_null(synced(ANA, 0));
    assert_int_equal(slice_memory(), 150 << 20);

    expect_ok(grant_mark_ending(view, &jobs[1], BECAUSE(END_JOB_OVER, "it is over")));
    assert_non_null(synced(ANA, 0));
    assert_int_equal(slice_memory(), 150 << 20);
}
