/* What time does to leases. */
#include "launcher/db/migrate.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

#define HOUR (3600 * USEC_PER_SEC)

static struct wakeups wakeups;

static const char *after(int64_t seconds)
{
    fake_wait(seconds);
    wakeups = (struct wakeups){0};
    fake.name_service_hangs = true;
    tick(view, &wakeups);
    return all_grants();
}

TEST(setting_the_date_neither_ends_nor_lengthens_a_lease)
{
    fake_boot(THREE_GPUS, "");
    assert_non_null(fake_reserve(ANA, (struct request){.gres = "gpu", .time = 5400}));
    int64_t end = fake.monotonic + 5400 * USEC_PER_SEC;

    fake.epoch += 2 * HOUR;
    expect(after(10), "L1:active");
    assert_int_equal(time(NULL) - recorded(ANA, "L1").start, 10); /* which is what it is billed */
    fake.epoch -= 4 * HOUR;
    expect(after(5389), "L1:active");
    assert_int_equal(wakeups.wake, end);
    expect(after(1), "L1:ending");
    expect(wakeups.errands.at[0].id, "L1");
}

TEST(a_lease_that_went_by_the_date_keeps_the_time_that_it_has_left)
{
    fake_boot(THREE_GPUS, "");
    struct grant lease = fake_grant(ANA, "L1", "0", "0-1");

    lease.epoch = 0;
    lease.end = time(NULL) + 100;
    expect_ok(store_save_grant(&view->store, &lease, &problem));
    migrate_run_directory(view);
    expect(after(10), "L1:active");
    fake.epoch += HOUR;
    expect(after(89), "L1:active");
    expect(after(1), "L1:ending");
}

TEST(a_slice_is_idle_beside_its_owners_busy_one)
{
    fake_boot(TWO_SLICES, "IdleTime=60s");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu"}), "L1: gpu 0");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu"}), "L2: gpu 1");
    fake_start(ANA, "session-1.scope", "/dev/nvidia3,/dev/nvidia-caps/nvidia-cap2");
    expect(after(45), "L1:active L2:active");
    expect(after(16), "L1:ending L2:active");
}

TEST(what_could_not_be_searched_is_not_idle)
{
    fake_boot(THREE_GPUS, "IdleTime=60s");
    assert_non_null(fake_reserve(ANA, (struct request){.gres = "gpu"}));
    fake_start(ANA, "session-1.scope", NULL)->unreadable = EACCES;
    expect(after(61), "L1:active");
}

TEST(one_users_unreadable_records_stop_no_others_expiry)
{
    fake_boot(THREE_GPUS, "");
    assert_non_null(fake_reserve(BEN, (struct request){.gres = "gpu", .time = 10}));
    put_file(format("state/users/%d", ANA), "no directory");
    fake_wait(10);
    tick(view, &(struct wakeups){0});
    assert_int_equal(recorded(BEN, "L1").state, GRANT_ENDING);
    expect(fake_reserve(CY, (struct request){.gres = "gpu"}), FAILS "Not a directory");
}

/* Ticks as often as gresd would. */
static const char *during(int64_t seconds, struct fake_process *busy)
{
    for (; seconds > 15; seconds -= 15) {
        if (busy)
            busy->cpu += 15 * USEC_PER_SEC / 2;
        (void)after(15);
    }
    return after(seconds);
}

TEST(an_idle_lease_is_warned_before_it_ends_however_late_the_look)
{
    fake_boot(THREE_GPUS, "IdleTime=60s");
    assert_non_null(fake_reserve(ANA, (struct request){.gres = "gpu"}));
    expect(after(500), "L1:active");
    assert_non_null(strstr(text_get(&fake.journal), "L1 has been idle for 8m20s, and ends in 15s"));
    expect(after(15), "L1:ending");
}

TEST(a_parked_kernel_is_idle_only_under_idle_load)
{
    static const struct {
        const char *policy;
        int load, driver;
        const char *grants;
    } cases[] = {
        {"IdleTime=60s", 0, DRIVER_ANSWERS, "L1:active"},
        {"IdleTime=60s IdleLoad=5", 4, DRIVER_ANSWERS, "L1:ending"},
        {"IdleTime=60s IdleLoad=5%", 5, DRIVER_ANSWERS, "L1:active"},
        {"IdleTime=60s IdleLoad=5", -1, DRIVER_ANSWERS, "L1:active"},
        {"IdleTime=60s IdleLoad=5", 0, DRIVER_HANGS, "L1:active"},
    };

    EACH (each, cases, ARRAY_SIZE(cases)) {
        (void)unlink("state/counter");
        fake_boot(THREE_GPUS, each->policy);
        store_remove(&view->store, ANA, "grant.", "L1");
        expect(fake_reserve(ANA, (struct request){.gres = "gpu:tesla"}), "L1: gpu 2 (tesla)");
        fake_start(ANA, "session-1.scope", "/dev/nvidia2")->context = "/dev/nvidia2";
        fake.load = each->load;
        fake.driver = each->driver;
        expect(during(90, NULL), each->grants);
    }
}

TEST(a_run_that_is_still_reading_its_data_is_not_idle)
{
    fake_boot(THREE_GPUS, "IdleTime=60s");
    assert_non_null(fake_reserve(ANA, (struct request){.gres = "gpu"}));
    struct fake_process *run =
        fake_enter(ANA, (struct scope){.unit = "run-1.scope", .command = true}, "L1", NULL);

    expect(during(300, run), "L1:active");
    expect(during(90, NULL), "L1:ending");
}

TEST(a_context_without_a_descriptor_is_use)
{
    fake_boot(THREE_GPUS, "IdleTime=60s");
    assert_non_null(fake_reserve(ANA, (struct request){.gres = "gpu:tesla"}));
    fake.driver = DRIVER_ANSWERS;
    fake_start(ANA, "session-1.scope", NULL)->context = "/dev/nvidia2";
    expect(during(300, NULL), "L1:active");
}

TEST(idleness_is_noted_without_a_limit_too)
{
    fake_boot(THREE_GPUS, "");
    assert_non_null(fake_reserve(ANA, (struct request){.gres = "gpu:tesla"}));
    expect(after(7200), "L1:active");
    assert_true(recorded(ANA, "L1").idle);
    fake_start(ANA, "session-1.scope", "/dev/nvidia2");
    expect(after(60), "L1:active");
    assert_false(recorded(ANA, "L1").idle);
}
