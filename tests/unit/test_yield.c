/* Runs that yield, on the fake node: which give way, when, and what becomes of them. */
#include "tests/unit/fake/node.h"

#include <signal.h>

#include "launcher/db/history_rows.h"
#include "launcher/db/store.h"
#include "launcher/ending/end_grant.h"
#include "launcher/leases/login_lease.h"
#include "launcher/records/renew_terms.h"
#include "launcher/runs/mend.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/calendar.h"

#define FOUR_GPUS "Name=gpu File=/dev/nvidia[0-3]\n"

static const char *start_yielder(uid_t uid, const char *gres, int64_t lead)
{
    const char *id =
        fake_submit(uid, (struct request){gres, .yields = true, .signal = lead ? SIGUSR1 : 0,
                                          .signal_lead = lead});

    (void)after_upkeep();
    (void)fake_begin(uid, id);
    fake_wait(1);
    return id;
}

/* "L2 L3": those that have been told, and have yet to go. */
static const char *giving_way(void)
{
    struct all_records records;
    struct strv list = {0};

    expect_ok(all_records_load(&view->store, &records, &problem));
    EACH_GRANT (lease, &records)
        if (lease->yields_at)
            strv_add(scratch, &list, lease->id);
    strv_sort(&list);
    return joined(list);
}

TEST(it_exceeds_the_quota_gives_way_and_starts_again)
{
    boot_on_monday(TWO_GPUS, "MaxGRES=gpu:1");
    expect(start_yielder(ANA, "gpu:2", 0), "L1");
    expect(fake_reserve(ANA, FOR(1, "gpu")),
           "L2 waits for gpu, until runs that yield have given way");
    expect(after_upkeep(), "L2:active");
    expect_done(runs_mend(view));
    expect(run_states(ANA, "L1"), "waiting");
    assert_int_equal(run_of(ANA, "L1").restarts, 1);
    expect(stored("SELECT id, reason, yields FROM history"),
           "L1 it gave way to request L2, and waits again 1");

    expect(at_date(AT(9.1)), "L1:active");
    assert_int_equal(fake_begin(ANA, "L1").restarts, 1);
    expect_done(runs_mend(view));
    fake_exit(ANA, "L1", 0);
    expect(after_upkeep(), "");
    expect(run_states(ANA, "L1"), "succeeded");
    expect(listed_queue(), "");
}

TEST(the_youngest_give_way)
{
    boot_on_monday(FOUR_GPUS, "");
    for (int i = 0; i < 4; i++)
        (void)start_yielder(ANA + (uid_t)i % 2, "gpu", 60);
    (void)fake_reserve(CY, FOR(1, "gpu:2"));
    expect(giving_way(), "L3 L4");
    /* Those that are on their way out count at the next look. */
    (void)after_a_tick();
    expect(giving_way(), "L3 L4");
    (void)fake_reserve(CY, FOR(1, "gpu"));
    expect(giving_way(), "L2 L3 L4");
}

TEST(one_old_run_is_fewer_than_two_young_ones)
{
    boot_on_monday(FOUR_GPUS, "");
    expect(start_yielder(ANA, "gpu:2", 60), "L1");
    (void)start_yielder(ANA, "gpu", 60);
    (void)start_yielder(ANA, "gpu", 60);
    (void)fake_reserve(CY, FOR(1, "gpu:2"));
    expect(giving_way(), "L1");
}

TEST(none_gives_way_unless_that_lets_the_request_start)
{
    boot_on_monday(THREE_GPUS, "MaxGRES=gpu:3");
    expect(fake_reserve(BEN, FOR(1, "gpu:a100:1")), "L1: gpu 0 (a100)");
    expect(start_yielder(ANA, "gpu:a100:1", 60), "L2");
    expect(fake_reserve(CY, FOR(1, "gpu")), "L3: gpu 2 (tesla)");
    expect(fake_reserve(CY, FOR(1, "gpu:a100:2")), "L4 waits for gpu:a100:2, held by ben (L1)");
    expect(fake_book(ANA, AT(9.5), FOR(1, "gpu:3")), "L5");
    expect(giving_way(), "");
    /* Now only the booking is in its way. */
    (void)at_date(AT(9) + 5);
    expect(giving_way(), "");
    fake_unbook("L5");
    (void)after_a_tick();
    expect(giving_way(), "L2");
}

TEST(it_uses_what_is_held_back_and_comes_last)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(BEN, FOR(1, "gpu")), "L1: gpu 0 (a100)");
    expect(fake_submit(ANA, (struct request){"gpu", .yields = true}), "L2");
    expect(fake_submit(ANA, (struct request){"gpu", .yields = true}), "L3");
    expect(fake_submit(CY, FOR(1, "gpu:2")), "L4");
    expect(after_upkeep(), "L1:active L2:active");
    assert_non_null(after_prefix(listed_queue(), "L4: gpu:2, held by ben (L1); L3:"));
    /* One that has not begun just goes, and is not stalled for it. */
    struct grant blocker = recorded(BEN, "L1");
    expect_done(grant_end(view, &blocker, RELEASED));
    expect(after_upkeep(), "L4:active");
    assert_int_equal(run_of(ANA, "L2").restarts, 0);
    (void)fake_begin(CY, "L4");
    fake_exit(CY, "L4", 0);
    expect(after_upkeep(), "L2:active L3:active");
}

TEST(its_signal_comes_first_and_an_exit_after_it_is_no_end)
{
    boot_on_monday(TWO_GPUS, "");
    expect(start_yielder(ANA, "gpu:2", 10 * HOUR), "L1");
    expect(fake_submit_runs(ANA, (struct run){.ticket = {.request.cpus = 1, .after = "L1"}}, 0),
           "L2");
    (void)fake_reserve(BEN, FOR(1, "gpu"));
    expect(after_a_tick(), "L1:active");
    struct grant lease = recorded(ANA, "L1");
    assert_int_equal(lease.yields_at, time(NULL) + 300);
    assert_int_equal(lease.signalled_of, lease.yields_at);
    fake_exit(ANA, "L1", 0);
    expect(after_upkeep(), "L3:active");
    expect(run_states(ANA, "L1-L2"), "waiting waiting");
    expect(after_a_reboot(), "L3:active");
    assert_int_equal(run_of(ANA, "L1").restarts, 1);
    expect(at_date(AT(10)), "L1:active");
}

TEST(a_release_while_it_gives_way_ends_it_for_good)
{
    boot_on_monday(TWO_GPUS, "");
    expect(start_yielder(ANA, "gpu:2", 0), "L1");
    (void)fake_reserve(BEN, FOR(1, "gpu"));
    tick(view, &(struct wakeups){0});
    struct grant lease = recorded(ANA, "L1");
    assert_int_equal(lease.cause, END_GAVE_WAY);
    expect_done(grant_mark_ending(view, &lease, BECAUSE(END_RELEASED, RELEASED_BY "its user")));
    expect(after_upkeep(), "L2:active");
    expect(run_states(ANA, "L1"), "cancelled");
    expect(at_date(AT(10)), "");
}

TEST(it_fills_the_gap_before_a_booking_and_is_gone_in_time)
{
    struct wakeups wakeups = {0};

    boot_on_monday(FOUR_GPUS, "KillGrace=30s");
    expect(fake_book(BEN, AT(10), FOR(1, "gpu:2")), "L1");
    for (int i = 0; i < 3; i++)
        (void)start_yielder(ANA, "gpu", 120);
    tick(view, &wakeups);
    assert_int_equal(wakeups.wake_date, AT(10) - 120 - 30 - 10);
    (void)at_date(wakeups.wake_date - 1);
    expect(giving_way(), "");
    /* The booking takes the free GPU, and that of the youngest. */
    (void)at_date(wakeups.wake_date);
    expect(giving_way(), "L4");
    expect(at_date(AT(10) - 40), "L2:active L3:active");
    assert_non_null(strstr(listed_queue(), "a booking begins too soon"));
    expect(at_date(AT(10)), "L1:active L2:active L3:active");
    expect(at_date(AT(11)), "L2:active L3:active L4:active");
}

TEST(a_booking_cannot_begin_before_it_could_be_gone)
{
    boot_on_monday(TWO_GPUS, "");
    (void)start_yielder(ANA, "gpu:2", 120);
    expect(fake_book(BEN, time(NULL), FOR(1, "gpu")), FAILS "--begin='2027-03-01 08:03 UTC'");
    expect(fake_book(BEN, AT(8) + 180, FOR(1, "gpu")), "L2");
}

TEST(it_gives_way_to_a_maintenance)
{
    boot_on_monday(TWO_GPUS, "");
    expect_ok(fake_maintenance(AT(9)));
    expect(start_yielder(ANA, "gpu", 0), "L1");
    expect(at_date(AT(9) - 21), "L1:active");
    expect(at_date(AT(9) - 20), "");
    expect(after_a_reboot(), "");
    expect_ok(fake_maintenance(0));
    expect(after_upkeep(), "L1:active");
}

static int ask(struct lease_request *request, enum grant_kind kind)
{
    *request =
        (struct lease_request){.ticket = {.uid = BEN,
                                          .user = "ben",
                                          .kind = kind,
                                          .request.gres = "gpu",
                                          .asker = {fake_start(0, "sshd.service", NULL)->pid, 1}},
                               .immediate = true};
    assert_true(terms_renew(view, BEN) >= 0);
    return IN_VIEW((kind == GRANT_LOGIN ? lease_for_login : lease_request)(view, request));
}

TEST(nothing_gives_way_to_a_request_that_will_not_wait)
{
    struct lease_request request;

    boot_on_monday(TWO_GPUS, "");
    (void)start_yielder(ANA, "gpu:2", 120);
    expect_error(ask(&request, GRANT_RUN), "until runs that yield have given way");
    expect(giving_way(), "");
    /* Nothing ends it here, so the login gets in without a GPU. */
    expect_ok(ask(&request, GRANT_LOGIN));
    assert_true(request.lease.id && !request.lease.n_gres);
    assert_true(recorded(ANA, "L1").yields_at <= AT(8) + 6);
    expect(giving_way(), "L1");
}

TEST(a_login_takes_the_gap_or_gets_in_without_a_gpu)
{
    struct lease_request request;

    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(1, "gpu:2")), "L1");
    expect_ok(ask(&request, GRANT_LOGIN));
    assert_true(request.lease.n_gres == 1 && request.lease.end == AT(10) - 120);
    expect_ok(fake_maintenance(time(NULL)));
    expect_ok(ask(&request, GRANT_LOGIN));
    assert_true(request.lease.id && !request.lease.n_gres);
}

TEST(the_journal_knows_that_it_waits_again)
{
    boot_on_monday(TWO_GPUS, "");
    expect(start_yielder(ANA, "gpu:2", 0), "L1");
    (void)fake_reserve(BEN, FOR(1, "gpu"));
    /* The power goes before the database has the end. */
    (void)after_a_tick();
    for (int boot = 0; boot < 2; boot++) {
        (void)after_a_reboot();
        assert_int_equal(run_of(ANA, "L1").restarts, 1);
        assert_false(run_of(ANA, "L1").end);
    }
}

TEST(a_booking_takes_the_gpu_that_can_be_free_in_time)
{
    boot_on_monday(TWO_GPUS, "");
    expect(start_yielder(ANA, "gpu", 0), "L1");
    expect(start_yielder(ANA, "gpu", 300), "L2");
    int64_t begin = time(NULL) + 60;
    expect(fake_book(BEN, begin, FOR(1, "gpu")), "L3");
    expect(at_date(begin - 21), "L1:active L2:active");
    expect(giving_way(), "");
    expect(at_date(begin - 20), "L2:active");
    expect(at_date(begin), "L2:active L3:active");
}

TEST(it_gives_way_to_a_booking_whose_gpu_is_back)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(BEN, AT(9), FOR(4, "gpu:2")), "L1");
    fake_drain(0, true);
    expect(at_date(AT(10)), "");
    expect(start_yielder(ANA, "gpu", 0), "L2");
    fake_drain(0, false);
    expect(after_upkeep(), "L1:active");
}

TEST(no_share_leaves_a_booking_to_wait_for_a_slow_run)
{
    const int64_t gib = INT64_C(1) << 30;

    boot_on_monday("Name=gpu File=/dev/nvidia0", "");
    fake_size_gpus(24 * gib);
    expect(fake_submit(ANA, (struct request){"gpu", .gpu_share = 7 * gib, .yields = true,
                                             .signal = SIGUSR1, .signal_lead = 300}),
           "L1");
    (void)after_upkeep();
    (void)fake_begin(ANA, "L1");
    expect(fake_book(BEN, time(NULL) + 60,
                     (struct request){"gpu", .time = HOUR, .gpu_share = 4 * gib}),
           "L2");
    assert_non_null(
        strstr(fake_reserve(CY, (struct request){"gpu", .gpu_share = 14 * gib}), "L3 waits"));
    expect(at_date(time(NULL) + 60), "L1:active L2:active");
    expect(giving_way(), "L1");
}

TEST(a_booking_stays_on_a_gpu_that_is_free)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(CY, FOR(0, "gpu")), "L1: gpu 0 (a100)");
    expect(fake_book(BEN, AT(9), FOR(1, "gpu")), "L2");
    expect(fake_submit(ANA, (struct request){.cpus = 1, .yields = true}), "L3");
    (void)at_date(AT(9) - 18);
    (void)fake_begin(ANA, "L3");
    struct grant lease = recorded(CY, "L1");
    expect_done(grant_mark_ending(view, &lease, RELEASED));
    tick(view, &(struct wakeups){0});
    expect(fake_calendar().bookings->seats, "1*1");
}
