/* A notice is due once for each end. */
#include "launcher/db/store.h"
#include "launcher/ending/end_grant.h"
#include "launcher/runs/commit.h"
#include "launcher/runs/mend.h"
#include "launcher/runs/notices.h"
#include "launcher/runs/start.h"
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"

static void submit(uid_t uid, const char *after, size_t count)
{
    struct run model = {.ticket = {.request.gres = "gpu", .after = after}, .notifies = true};

    assert_non_null(fake_submit_runs(uid, model, count));
}

static const char *notifiers_started(void)
{
    uint32_t stamp;

    fake.started = (struct strv){0};
    expect_done(notices_start(view, &stamp));
    assert_true(stamp || !fake.started.n);
    strv_sort(&fake.started);
    return joined(fake.started);
}

static const char *take(uid_t uid, const char *id, int64_t token)
{
    struct run run;

    return IN_VIEW(notice_take(view, uid, id, token, &run)) < 0 ? NULL : run.launch;
}

/* As gresd and ana's notifiers would. Returns the runs that they have told of. */
static const char *deliver(void)
{
    static int64_t token;
    struct strv told = {0};

    for (fake.loaded_slice = NULL; *notifiers_started(); fake.loaded_slice = NULL) {
        EACH_STRING (id, fake.started) {
            expect(take(ANA, *id, ++token), "secret");
            strv_add(scratch, &told, *id);
        }
    }
    strv_sort(&told);
    return joined(told);
}

static bool gresd_is_told(void)
{
    return access(state_path(view, NOTICES_MARKER), F_OK) == 0;
}

TEST(each_kind_of_end_has_one_notice)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 4);
    submit(ANA, "L2", 0);
    fake_cancel(ANA, fake_submit(ANA, (struct request){.gres = "gpu"}));
    assert_false(gresd_is_told());
    expect(deliver(), "");

    after_run(ANA, "L1", 0);
    assert_true(gresd_is_told());
    expect(deliver(), "L1");
    assert_false(gresd_is_told());
    after_run(ANA, "L2", 1);
    expect(deliver(), "L2 L5");
    (void)fake_begin(ANA, "L3");
    fake_cancel(ANA, "L4");
    after_a_reboot();
    assert_true(gresd_is_told());
    expect(deliver(), "L3 L4");
    after_a_reboot();
    expect(deliver(), "");
}

TEST(one_notifier_of_its_user_gets_the_launch_and_may_ask_again)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 2);
    fake_cancel(ANA, "L1");
    fake_cancel(ANA, fake_submit(ANA, (struct request){.gres = "gpu"}));
    expect(take(BEN, "L1", 5), FAILS "no notice that is due");
    expect(take(ANA, "L1", 0), FAILS "no notice that is due");
    expect(take(ANA, "L2", 5), FAILS "no notice that is due");
    expect(take(ANA, "L3", 5), FAILS "no notice that is due");
    expect(take(ANA, "L1", 5), "secret");
    expect(take(ANA, "L1", 5), "secret");
    expect(take(ANA, "L1", 6), FAILS "no notice that is due");
}

TEST(a_sweep_has_a_few_notifiers_at_once_and_keeps_none_from_another_user)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 9);
    submit(BEN, NULL, 0);
    fake_cancel(ANA, "L1-L9");
    fake_cancel(BEN, "L10");
    expect(notifiers_started(), "L1 L2 L3 L4 L10");
    expect(take(BEN, "L10", 1), "secret");
    expect(take(ANA, "L1", 1), "secret");
    fake.loaded_slice = run_notice_unit(scratch, ANA, "L5");
    assert_null(strstr(notifiers_started(), "L1"));
    expect(deliver(), "L2 L3 L4 L5 L6 L7 L8 L9");
}

TEST(a_notice_waits_until_its_runs_lease_is_gone)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 0);
    after_upkeep();
    struct grant lease = fake_begin(ANA, "L1");
    expect_done(run_finish(view, &lease, 0, 0, "its command exited"));
    expect_done(store_keep(view, false));
    expect(stored("SELECT state FROM runs"), "ended");
    expect(deliver(), "");
    expect_done(grant_end(view, &lease, AS_MARKED));
    expect(deliver(), "L1");
}

TEST(a_notice_waits_for_an_expired_account_and_never_goes_to_a_uids_next_owner)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 0);
    submit(BEN, NULL, 6);
    fake_cancel(ANA, "L1");
    fake_cancel(BEN, "L2-L7");
    fake.account_has_expired = true;
    fake.names[BEN - ANA] = "bea";
    expect(notifiers_started(), "");
    expect(take(BEN, "L7", 1), FAILS "no notice that is due");
    fake.account_has_expired = false;
    expect(deliver(), "L1");
}

static void begin_chain(void)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 0);
    submit(ANA, "L1", 0);
    after_upkeep();
    (void)fake_begin(ANA, "L1");
}

static bool fail_first(void)
{
    struct grant lease = recorded(ANA, "L1");

    return run_finish(view, &lease, 1, 0, "its command exited") >= 0 &&
           store_keep(view, false) >= 0 && runs_follow_ends(view) >= 0;
}

static void check_both_are_told_once(bool was_told)
{
    (void)was_told;
    after_a_reboot();
    assert_true(gresd_is_told());
    expect(deliver(), "L1 L2");
}

TEST(no_crash_at_a_runs_end_loses_or_doubles_a_notice)
{
    fake_at_every_write(begin_chain, fail_first, check_both_are_told_once);
}
