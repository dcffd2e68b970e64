/* Bookings on the fake node: what is guaranteed, what is refused, and what they keep from others.
 */
#include "tests/unit/fake/node.h"

#include "launcher/db/store.h"
#include "launcher/ending/end_grant.h"
#include "launcher/leases/bookings.h"
#include "launcher/runs/mend.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/calendar.h"

#define GIB (INT64_C(1) << 30)

TEST(a_booking_begins_at_its_time_ahead_of_the_queue)
{
    struct wakeups wakeups = {0};

    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(BEN, FOR(1, "gpu:2")), "L1: gpu 0 (a100), gpu 1 (a100)");
    expect(fake_submit(CY, FOR(4, "gpu")), "L2");
    expect(fake_book(ANA, AT(10), FOR(2, "gpu:2")), "L3");
    tick(view, &wakeups);
    assert_int_equal(wakeups.wake_date, AT(10));
    expect(at_date(AT(10) - 1), "");
    expect(at_date(AT(10)), "L3:active");
    expect(fence_of(ANA), "/dev/nvidia0 /dev/nvidia1 @0-7");
    assert_int_equal(recorded(ANA, "L3").end, AT(12) - 10);
    assert_int_equal(fake_calendar().n_bookings, 0);
    expect(at_date(AT(12) - 10), "L2:active");
}

TEST(a_refusal_names_the_first_time_that_works)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(BEN, FOR(3, "gpu")), "L1: gpu 0 (a100)");
    expect(fake_book(CY, AT(12), FOR(2, "gpu")), "L2");
    expect(fake_book(ANA, AT(9), FOR(2, "gpu:2")),
           FAILS "gpu:2 from 2027-03-01 09:00 UTC for 2h cannot be guaranteed; the first time that "
                 "can is --begin='2027-03-01 14:00 UTC'");
    expect(fake_book(ANA, AT(9), FOR(0.5, "gpu:2")), FAILS "--begin='2027-03-01 11:01 UTC'");
    expect(fake_book(ANA, AT(14), FOR(2, "gpu:2")), "L3");
    assert_int_equal(recorded(BEN, "L1").end, AT(11));
}

TEST(a_lease_without_an_end_is_never_counted_on_to_go)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(BEN, FOR(0, "gpu")), "L1: gpu 0 (a100)");
    expect(fake_book(ANA, AT(100), FOR(1, "gpu:2")),
           FAILS "no later time can: lease L1 of ben has no time limit");
    expect(fake_book(ANA, AT(100), FOR(1, "gpu")), "L2");
}

TEST(a_request_that_would_run_into_a_booking_names_the_limit_that_fits)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(2, "gpu")), "L1");
    expect(fake_reserve(BEN, FOR(0, "gpu")), "L2: gpu 1 (a100)");
    expect(fake_reserve(BEN, FOR(0, "gpu")),
           "L3 waits for gpu, as it would run into booking L1 of ana from 2027-03-01 10:00 UTC for "
           "2h; -t 1h58m would fit");
    /* It holds nothing back, and the grace counts. */
    assert_non_null(strstr(fake_reserve(CY, FOR(2, "gpu")), "L4 waits"));
    expect(fake_reserve(CY, (struct request){"gpu", .time = 2 * HOUR - 10}), "L5: gpu 0 (a100)");
}

TEST(a_request_that_a_booking_will_stop_holds_nothing_back)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(BEN, FOR(1, "gpu")), "L1: gpu 0 (a100)");
    expect(fake_book(ANA, AT(20), FOR(2, "gpu")), "L2");
    expect(fake_reserve(CY, FOR(0, "gpu:2")),
           "L3 waits for gpu:2, held by ben (L1), and it would run into booking L2 of ana from "
           "2027-03-01 20:00 UTC for 2h; -t 10h58m would fit");
    expect(fake_reserve(BEN, FOR(5, "gpu")), "L4: gpu 1 (a100)");
}

TEST(a_booking_binds_a_type_and_not_a_gpu)
{
    boot_on_monday(THREE_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(4, "gpu")), "L1");
    /* The first has to move to the tesla. */
    expect(fake_book(BEN, AT(11), FOR(1, "gpu:a100:2")), "L2");
    expect(fake_book(CY, AT(11), FOR(1, "gpu")), FAILS "--begin='2027-03-01 12:00 UTC'");
    expect(at_date(AT(10)), "L1:active");
    expect(gres_of(ANA, "L1"), "gpu 2 (tesla)");
}

TEST(a_booking_moves_for_a_request_of_its_gpu)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(4, "gpu")), "L1");
    expect(fake_reserve(BEN, (struct request){.indexes = ids("0")}), "L2: gpu 0 (a100)");
    (void)at_date(AT(10));
    expect(gres_of(ANA, "L1"), "gpu 1 (a100)");
}

TEST(bookings_that_fit_by_count_fit_in_any_order)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(9), FOR(2, "gpu")), "L1");
    expect(fake_book(ANA, AT(14), FOR(2, "gpu")), "L2");
    expect(fake_book(BEN, AT(10), FOR(3, "gpu")), "L3");
    expect(fake_book(CY, AT(11), FOR(4, "gpu")), "L4");
    expect(fake_book(CY, AT(12), FOR(1, "gpu")), FAILS "--begin='2027-03-01 13:00 UTC'");
}

TEST(shares_shards_and_memory_are_booked)
{
    struct request share = {"gpu", .time = HOUR, .gpu_share = 10 * GIB};

    boot_on_monday("Name=gpu File=/dev/nvidia[0-1]\nName=shard Count=8\nName=seat Count=3", "");
    fake_size_gpus(24 * GIB);
    expect(fake_book(ANA, AT(10), share), "L1");
    expect(fake_book(BEN, AT(10), share), "L2");
    expect(fake_book(CY, AT(10), FOR(1, "shard:3,seat:2")), "L3");
    expect(fake_book(CY, AT(10), share), FAILS "--begin='2027-03-01 11:00 UTC'");
    expect(fake_book(CY, AT(10), FOR(1, "shard:2")), FAILS "cannot be guaranteed");
    expect(fake_book(CY, AT(10), FOR(1, "seat:2")), FAILS "cannot be guaranteed");
    expect(fake_reserve(BEN, FOR(0, "seat")), "L4: 1 seat");
    assert_non_null(strstr(fake_reserve(BEN, FOR(0, "seat")), "run into booking L3"));
    (void)at_date(AT(10));
    expect(gres_of(ANA, "L1"), "10G of gpu 0");
    expect(gres_of(BEN, "L2"), "10G of gpu 0");
    expect(gres_of(CY, "L3"), "3 shard of gpu 1, 2 seat");

    struct request large = {"gpu", .time = HOUR, .memory = node_memory(&view->inventory) / 3 * 2};
    expect(fake_book(ANA, AT(20), large), "L6");
    expect(fake_book(BEN, AT(20), large), FAILS "--begin='2027-03-01 21:00 UTC'");
    assert_non_null(
        strstr(fake_reserve(CY, (struct request){.memory = large.memory}), "booking L6"));
}

TEST(an_extension_stops_at_a_booking_and_names_what_is_left)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(BEN, FOR(1, "gpu")), "L1: gpu 0 (a100)");
    expect(fake_book(ANA, AT(10), FOR(1, "gpu")), "L2");
    expect(fake_book(ANA, AT(14), FOR(1, "gpu:2")), "L3");
    expect_error(fake_extend(BEN, "L1", 8 * HOUR),
                 "lease L1 cannot have 8h more, as it would run into booking L3 of ana from "
                 "2027-03-01 14:00 UTC for 1h; it can have 4h59m more");
    expect_ok(fake_extend(BEN, "L1", 5 * HOUR - 10));
    expect_error(fake_extend(BEN, "L1", 1), "it can have no more");
    (void)at_date(AT(10));
    expect(gres_of(ANA, "L2"), "gpu 1 (a100)");
}

TEST(a_booking_is_extended_up_to_the_next)
{
    const struct settings *settings = &view->policy.everyone;
    struct booking longer;

    boot_on_monday(TWO_GPUS, "MaxTime=6h");
    expect(fake_book(ANA, AT(10), FOR(1, "gpu:2")), "L1");
    expect(fake_book(BEN, AT(14), FOR(1, "gpu")), "L2");
    expect_refusal(booking_extend(view, "L1", 6 * HOUR, settings, &longer), "MaxTime=6h");
    expect_refusal(booking_extend(view, "L1", 4 * HOUR, settings, &longer), "it can have 3h more");
    expect_done(booking_extend(view, "L1", 3 * HOUR, settings, &longer));
    assert_int_equal(fake_calendar().bookings[0].end, AT(14));
}

TEST(the_policy_bounds_a_user_and_not_root)
{
    boot_on_monday(THREE_GPUS, "BookAhead=2d MaxBooked=10 MaxGRES=gpu:2 MaxTime=8h");
    expect(fake_book(ANA, AT(57), FOR(1, "gpu")),
           FAILS "BookAhead=2d lets a booking begin by 2027-03-03 08:00 UTC at the latest");
    expect(fake_book(ANA, AT(10), FOR(9, "gpu")), FAILS "over your limit of MaxTime=8h");
    expect(fake_book(ANA, AT(10), FOR(1, "gpu:3")), FAILS "over your limit of MaxGRES=gpu:2");
    expect(fake_book(ANA, AT(10), FOR(3, "gpu:2")), "L1");
    expect(fake_book(ANA, AT(9), FOR(2, "gpu")),
           FAILS "within your MaxGRES=gpu:2; the first time that can is --begin='2027-03-01 13:00");
    expect(fake_book(ANA, AT(20), FOR(3, "gpu:2")),
           FAILS "allows you 10 GPU-hours, and your other bookings have 6; -t 2h would fit");
    expect(fake_book(ANA, AT(20), FOR(2, "gpu:2")), "L2");
    assert_non_null(
        strstr(fake_reserve(ANA, FOR(4, "gpu")),
               "with your booking L1 from 2027-03-01 10:00 UTC for 3h you would be over "
               "MaxGRES=gpu:2; -t 1h58m would fit"));
    expect(fake_book_as_root(ANA, AT(2000), FOR(100, "gpu:3")), "L4");
    expect(fake_book_as_root(ANA, AT(10), FOR(1, "gpu")), "L5");

    expect_ok(policy_of("BookAhead=none", &view->policy));
    expect(fake_book(BEN, AT(30), FOR(1, "gpu")), FAILS "BookAhead=none forbids");
}

TEST(what_cannot_be_a_booking)
{
    boot_on_monday(TWO_GPUS, "KillGrace=10m");
    expect(fake_book(ANA, AT(7), FOR(1, "gpu")), FAILS "2027-03-01 07:00 UTC is in the past");
    expect(fake_book(ANA, AT(9), FOR(0, "gpu")), FAILS "add -t");
    expect(fake_book(ANA, AT(9), FOR(0.1, "gpu")), FAILS "needs a -t over 10m");
    expect(fake_book(ANA, AT(9), FOR(1, "gpu:3")), FAILS "can never be met");
    expect(fake_book(ANA, AT(9), (struct request){.cpus = 2, .time = HOUR}), FAILS "needs a GRES");
    expect(fake_book(ANA, AT(9), FOR(1, "gpu:0")), FAILS "needs a GRES");
    expect(fake_book(ANA, AT(9), FOR(1, format("gpu,x%0100d:0,y%0100d:0", 0, 0))),
           FAILS "over the limit of 200 bytes");
    view->inventory.awaits = "the driver is not loaded";
    expect(fake_book(ANA, AT(9), FOR(1, "gpu")), FAILS "nothing can be guaranteed now");
    view->inventory.awaits = NULL;
    expect(fake_book(ANA, AT(9), (struct request){"gpu", .time = HOUR, .binding = BINDING_ENFORCE}),
           FAILS "leave out enforce-binding");
    expect(fake_book_as_root(ANA, AT(100000), FOR(1, "gpu")), FAILS "over 10 years");
}

TEST(the_latest_made_lose_a_drained_gpu_and_get_it_back)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(11), FOR(2, "gpu")), "L1");
    expect(fake_book(BEN, AT(10), FOR(2, "gpu")), "L2");
    expect(fake_book(CY, AT(20), FOR(2, "gpu")), "L3");
    expect(fake_book(CY, AT(30), FOR(2, "gpu:2")), "L4");
    for (int gpu = 0; gpu < 2; gpu++) {
        fake_drain(gpu, true);
        (void)after_a_tick();
        expect(troubled(), "L2 L4");
        expect_logged(format("booking L2 of ben (gpu from 2027-03-01 10:00 UTC for 2h) no longer "
                             "fits, as gpu %d is drained: fan",
                             gpu));
        fake_drain(gpu, false);
        (void)after_a_tick();
        expect(troubled(), "");
    }
    expect_logged("fits again");
}

TEST(a_booking_in_trouble_keeps_the_rest_of_its_gpus_until_its_time)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(4, "gpu:2")), "L1");
    fake.driver = DRIVER_ANSWERS;
    fake.lost = "/dev/nvidia1";
    assert_non_null(strstr(fake_reserve(BEN, FOR(0, "gpu")), "run into booking L1"));
    expect(troubled(), "L1");
    expect(at_date(AT(10)), "L2:active");
    expect(at_date(AT(14)), "L2:active");
    expect_logged("is over, and never began");
    assert_int_equal(fake_calendar().n_bookings, 0);
}

TEST(bookings_follow_a_new_inventory)
{
    boot_on_monday(THREE_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(1, "gpu:tesla:1")), "L1");
    expect(fake_book(BEN, AT(10), FOR(1, "gpu:a100:2")), "L2");
    fake_change_inventory("Name=gpu Type=tesla File=/dev/nvidia2\nName=gpu Type=a100 "
                          "File=/dev/nvidia3\nName=gpu Type=h100 File=/dev/nvidia4",
                          "pack:2 core:2 pu:2");
    (void)after_a_tick();
    expect(troubled(), "L2");
    assert_non_null(strstr(fake_reserve(CY, FOR(0, "gpu:tesla:1")), "run into booking L1"));
    expect(at_date(AT(10)), "L1:active");
    expect(gres_of(ANA, "L1"), "gpu 0 (tesla)");
}

TEST(a_booking_outlasts_reboots)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(4, "gpu")), "L1");
    expect(fake_book(BEN, AT(11), FOR(4, "gpu")), "L2");
    expect(fake_book(CY, AT(16), FOR(4, "gpu")), "L3");
    fake_unbook("L3");
    expect(after_a_reboot(), "");
    expect(at_date(AT(10)), "L1:active");
    /* The node is off at the begin of the second, which gets the rest of its time. */
    fake_wait(2 * HOUR);
    expect(after_a_reboot(), "L1:active L2:active");
    assert_int_equal(recorded(BEN, "L2").end, AT(15) - 10);
    assert_true(recorded(ANA, "L1").is_unclaimed);
    expect(at_date(AT(16)), "");
}

static void boot_empty(void)
{
    boot_on_monday(TWO_GPUS, "");
    (void)after_upkeep();
}

static bool book_one(void)
{
    return fake_book(ANA, AT(10), FOR(1, "gpu"));
}

static void check_after_a_power_cut(bool was_told)
{
    (void)after_a_reboot();
    const char *grants = at_date(AT(10));
    assert_true(streq(grants, "L1:active") || (!was_told && streq(grants, "")));
}

TEST(a_booking_that_was_accepted_is_on_the_disk)
{
    fake_at_every_write(boot_empty, book_one, check_after_a_power_cut);
}

TEST(a_disk_that_takes_nothing_books_nothing)
{
    boot_empty();
    fake.disk_problem = "it is frozen";
    expect(fake_book(ANA, AT(10), FOR(1, "gpu")), FAILS "would not outlast a reboot");
    assert_int_equal(fake_calendar().n_bookings, 0);
}

TEST(a_damaged_calendar_shuts_the_gpus_until_it_is_back_from_the_database)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(10), FOR(1, "gpu:2")), "L1");
    (void)after_upkeep();
    put_file("state/calendar", "Version=1\nCalendar\nBook");
    assert_int_equal(fake_calendar().n_bookings, 1);
    put_file("lasting/calendar", "Version=1\nCalendar\nBooking Id=L1\nEnd\n");
    assert_non_null(strstr(fake_reserve(BEN, FOR(1, "gpu")), "the calendar does not read"));
    expect_done(runs_mend(view));
    expect(after_upkeep(), "L2:active");
    expect(after_a_reboot(), "L2:active");
    expect(at_date(AT(10)), "L1:active");
}

TEST(a_step_of_the_clock_moves_no_booking_and_shortens_no_lease)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_reserve(BEN, FOR(1, "gpu")), "L1: gpu 0 (a100)");
    expect(fake_book(ANA, AT(10), FOR(4, "gpu:2")), "L2");
    fake_set_date(AT(5));
    expect(after_a_tick(), "L1:active");
    fake_set_date(AT(10.5));
    expect(after_a_tick(), "L1:active");
    expect_logged("has not begun, and waits for gpu:2, held by ben (L1)");
    assert_true(fake_calendar().bookings->is_late);
    expect(troubled(), "");
    assert_non_null(strstr(fake_reserve(CY, FOR(0.1, "gpu")), "run into booking L2"));
    expect(at_date(AT(11.5) - 1), "L1:active");
    expect(at_date(AT(11.5)), "L2:active");
    assert_int_equal(recorded(ANA, "L2").end, AT(14) - 10);
}

TEST(a_booking_that_nobody_uses_is_released_after_an_hour)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(9), FOR(8, "gpu")), "L1");
    expect(fake_book(BEN, AT(9), FOR(8, "gpu")), "L2");
    expect(at_date(AT(9)), "L1:active L2:active");
    struct fake_process *work =
        fake_start(BEN, "session-1.scope", recorded(BEN, "L2").gres->files.at[0]);
    (void)at_date(AT(9.5));
    work->alive = false;
    expect(at_date(AT(9.95)), "L1:active L2:active");
    expect(at_date(AT(10) + 15), "L2:active");
    expect_logged("nobody used the booking in its first 1h");
    (void)at_date(AT(12));
    expect(at_date(AT(13)), "L2:active");
}

TEST(a_broken_policy_stops_the_queue_and_no_booking)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(9), FOR(1, "gpu")), "L1");
    expect(fake_submit(BEN, FOR(1, "gpu")), "L2");
    view->policy_problem = view->node.problem = "a typo";
    expect(at_date(AT(9)), "L1:active");
}

TEST(the_bookings_of_a_deleted_account_go)
{
    boot_on_monday(TWO_GPUS, "");
    expect(fake_book(ANA, AT(9), FOR(1, "gpu")), "L1");
    expect(fake_book(BEN, AT(9), FOR(1, "gpu")), "L2");
    fake.names[0] = "another";
    expect_done(runs_mend(view));
    expect(at_date(AT(9)), "L2:active");
}

TEST(a_maintenance_starts_only_what_is_over_by_then_and_ends_nothing)
{
    boot_on_monday(THREE_GPUS, "");
    expect(fake_reserve(CY, FOR(0, "gpu:tesla:1")), "L1: gpu 2 (tesla)");
    expect(fake_book(ANA, AT(11), FOR(4, "gpu")), "L2");
    expect(fake_book(ANA, AT(13), FOR(8, "gpu")), "L3");
    expect_ok(fake_maintenance(AT(12)));
    expect_logged("for 4h) is cut short by the maintenance from 2027-03-01 12:00 UTC: driver");
    expect_logged("for 8h) has to wait for the end of the maintenance");
    assert_non_null(strstr(file_value(scratch, "motd.d/pam-gres"), "12:00 UTC: driver"));

    expect(fake_reserve(BEN, FOR(5, "gpu")),
           "L4 waits for gpu, as it would not be over before the maintenance from 2027-03-01 12:00 "
           "UTC: driver; -t 3h58m would fit");
    expect(fake_book(BEN, AT(20), FOR(1, "gpu")),
           FAILS "nothing can be booked past the maintenance");
    expect(fake_reserve(BEN, FOR(1, "gpu")), "L5: gpu 0 (a100)");
    expect_error(fake_extend(BEN, "L5", 4 * HOUR), "it can have 2h59m more");
    expect(fake_submit(BEN, FOR(4, "gpu")), "L6");
    expect(fake_submit_runs(CY, (struct run){.ticket.within = "L1"}, 0), "L7");
    expect(at_date(AT(11)), "L1:active L2:active");
    expect(at_date(AT(12)), "L1:active");

    assert_int_equal(unlink("motd.d/pam-gres"), 0);
    expect(after_a_reboot(), "L1:active");
    assert_int_equal(access("motd.d/pam-gres", F_OK), 0);
    expect(at_date(AT(14)), "L1:active");
    assert_non_null(strstr(listed_queue(), "L6: gpu, as the node is in maintenance"));
    expect_ok(fake_maintenance(0));
    expect(after_upkeep(), "L1:active L3:active L6:active L7:active");
    assert_int_equal(access("motd.d/pam-gres", F_OK), -1);
    expect_error(fake_maintenance(0), "no maintenance is planned");
}
