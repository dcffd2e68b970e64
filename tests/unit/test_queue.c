/* Who gets a lease, and who waits for what. */
#include "launcher/ending/end_grant.h"
#include "launcher/holders/strays.h"
#include "launcher/leases/queue.h"
#include "launcher/leases/request.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/renew_terms.h"
#include "launcher/state/turns.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

static struct waiters waiters;

static void add_waiters(uid_t uid, pid_t asker, int count)
{
    while (count--)
        *PUSH(scratch, waiters.at, waiters.n) = (struct waiter){.uid = uid, .asker.pid = asker};
}

static int room_for(const struct all_records *records, uid_t uid, enum grant_kind kind)
{
    return queue_check_room(records, &waiters, &(struct ticket){.uid = uid, .kind = kind}, 0,
                            &problem);
}

TEST(a_users_leases_and_waiting_requests_count_together_and_submitted_runs_apart)
{
    struct all_records records = {0};
    struct holdings *own = all_records_of_user(scratch, &records, 1001);

    waiters = (struct waiters){0};
    *PUSH(scratch, own->grants, own->n_grants) = (struct grant){.uid = 1001};
    add_waiters(1001, 7, 62);
    add_waiters(1001, 0, 9999);
    expect_ok(room_for(&records, 1001, GRANT_RUN));
    add_waiters(1001, 7, 1);
    expect_error(room_for(&records, 1001, GRANT_RUN), "limit of 64 leases");
    expect_ok(room_for(&records, 1001, GRANT_SUBMIT));
    add_waiters(1001, 0, 1);
    expect_error(room_for(&records, 1001, GRANT_SUBMIT), "limit of 10000 submitted");
    expect_ok(room_for(&records, 1002, GRANT_RUN));
}

TEST(a_full_queue_takes_nobodys_request)
{
    waiters = (struct waiters){0};
    for (uid_t uid = 2000; uid < 2033; uid++)
        add_waiters(uid, 7, 31);
    expect_ok(room_for(&(struct all_records){0}, 1001, GRANT_RUN));
    add_waiters(2000, 7, 1);
    expect_error(room_for(&(struct all_records){0}, 1001, GRANT_RUN), "limit of 1024 requests");
}

#define FOR_TIME(uid, list, seconds) \
    fake_reserve(uid, (struct request){.gres = (list), .time = (seconds)})
#define RESERVE(uid, list) fake_reserve(uid, (struct request){.gres = (list)})

static const char *after_ending(uid_t uid, const char *id)
{
    struct grant grant = recorded(uid, id);

    expect_ok(grant_end(view, &grant, RELEASED));
    tick(view, &(struct wakeups){0});
    return all_grants();
}

TEST(requests_that_compete_are_served_in_order)
{
    fake_boot(THREE_GPUS, "");
    expect(FOR_TIME(ANA, "gpu:a100", 3600), "L1: gpu 0 (a100)");
    expect(RESERVE(BEN, "gpu:a100:2"), "L2 waits for gpu:a100:2, held by ana (L1)");
    expect(RESERVE(CY, "gpu:a100"),
           "L3 waits for gpu:a100, which is kept for the earlier request L2 of ben");
    expect(RESERVE(CY, "gpu:tesla"), "L4: gpu 2 (tesla)");
    expect(after_ending(ANA, "L1"), "L2:active L4:active");
    expect(after_ending(BEN, "L2"), "L3:active L4:active");
}

static const char *after_edit(const char *gres_conf)
{
    fake_boot("Name=gpu File=/dev/nvidia0\nName=shard Count=4", "");
    expect(RESERVE(BEN, "shard:1"), "L1: 1 shard of gpu 0");
    fake_change_inventory(gres_conf, "pack:2 core:2 pu:2");
    return RESERVE(CY, "gpu");
}

TEST(shards_keep_their_gpu_when_their_line_is_deleted)
{
    expect(after_edit("Name=gpu File=/dev/nvidia0"), "L2 waits for gpu, held by ben (L1, no end)");
    expect(after_ending(BEN, "L1"), "L2:active");
}

TEST(a_gpu_stays_booked_when_its_line_names_more_files)
{
    expect(after_edit("Name=gpu MultipleFiles=/dev/nvidia0,/dev/nvidia9"),
           "L2 waits for gpu, held by ben (L1, no end)");
}

TEST(a_stray_closes_its_own_slice_and_no_sibling)
{
    fake_boot(TWO_SLICES, "");
    fake_start(0, "rogue.service", "/dev/nvidia3,/dev/nvidia-caps/nvidia-cap1");
    expect(RESERVE(ANA, "gpu"), "L1: gpu 1");
    expect(RESERVE(BEN, "gpu"),
           "L2 waits for gpu, held by ana (L1, no end), process 5000001 (python) without a lease");
}

TEST(a_clean_fence_is_not_searched)
{
    fake_boot(THREE_GPUS, "");
    expect(RESERVE(ANA, "gpu:tesla"), "L1: gpu 2 (tesla)");
    struct fake_process *hoarder = fake_start(ANA, "session-1.scope", NULL);

    hoarder->huge = true;
    expect(RESERVE(BEN, "gpu"), "L2: gpu 0 (a100)");
    assert_int_equal(hoarder->searches, 0);
}

TEST(a_search_that_is_cut_off_leases_no_device_and_hides_no_stray)
{
    fake_boot(THREE_GPUS "Name=tape Count=1", "");
    fake_start(0, "hoarder.service", NULL)->huge = true;
    struct fake_process *stray = fake_start(CY, "session-1.scope", "/dev/nvidia2");

    expect(RESERVE(ANA, "gpu"),
           "L1 waits for gpu, as the search for processes that have it open was "
           "cut off: the time ran out at process 5000001 (python)");
    expect(RESERVE(ANA, "tape"), "L2: 1 tape");
    struct holders strays = strays_find(view, &(struct all_records){0}, &(struct drivers){0});
    assert_true(strays.n == 1 && strays.at[0].process.id.pid == stray->pid);
}

static struct ticket ticket_of(const char *id)
{
    struct ticket ticket;

    expect_ok(ticket_load(&view->store, id, &ticket, &problem));
    return ticket;
}

TEST(a_request_behind_a_reservation_with_no_end_holds_nothing_back)
{
    fake_boot(THREE_GPUS, "");
    expect(RESERVE(ANA, "gpu:tesla"), "L1: gpu 2 (tesla)");
    expect(RESERVE(BEN, "gpu:3"), "L2 waits for gpu:3, held by ana (L1, no end)");
    expect(RESERVE(CY, "gpu"), "L3: gpu 0 (a100)");
    assert_int_equal(ticket_of("L2").estimate, 0);
}

TEST(a_short_request_passes_a_large_one_that_it_cannot_delay)
{
    fake_boot(THREE_GPUS, "");
    expect(FOR_TIME(ANA, "gpu:tesla", 3600), "L1: gpu 2 (tesla)");
    expect(RESERVE(BEN, "gpu:3"), "L2 waits for gpu:3, held by ana (L1)");
    assert_int_equal(ticket_of("L2").estimate, time(NULL) + 3600);
    /* The grace of 10 s counts too. */
    assert_non_null(strstr(FOR_TIME(CY, "gpu", 3591), "kept for the earlier request L2"));
    expect(FOR_TIME(CY, "gpu", 3590), "L4: gpu 0 (a100)");
    expect(recorded(CY, "L4").passed, "L2");
}

TEST(nothing_passes_a_request_that_waits_for_a_command_with_no_limit)
{
    fake_boot(THREE_GPUS, "");
    fake_submit(ANA, (struct request){.gres = "gpu:tesla"});
    expect(RESERVE(BEN, "gpu:3"), "L2 waits for gpu:3, held by ana (L1)");
    assert_int_equal(ticket_of("L2").estimate, 0);
    assert_non_null(strstr(FOR_TIME(CY, "gpu", 1), "kept for the earlier request L2"));
}

static const char *sweeps_served(const char *policy)
{
    struct text order = {.pool = scratch};
    struct all_records records;

    fake_boot("Name=gpu File=/dev/nvidia0", policy);
    for (int i = 0; i < 7; i++)
        fake_submit(i < 4 ? ANA : i < 6 ? BEN : CY, (struct request){.gres = "gpu"});
    for (int i = 0; i < 7; i++) {
        tick(view, &(struct wakeups){0});
        expect_ok(all_records_load(&view->store, &records, &problem));
        EACH_GRANT (grant, &records) {
            (void)fake_begin(grant->uid, grant->id);
            fake_wait(60);
            text_add(&order, "%s:%s ", grant->user, grant->id);
            expect_ok(grant_end(view, grant, RELEASED));
        }
    }
    return text_get(&order);
}

TEST(by_arrival_a_sweep_goes_first)
{
    expect(sweeps_served(""), "ana:L1 ana:L2 ana:L3 ana:L4 ben:L5 ben:L6 cy:L7 ");
}

TEST(fairly_users_take_turns)
{
    expect(sweeps_served("Queue=fair"), "ana:L1 ben:L5 cy:L7 ana:L2 ben:L6 ana:L3 ana:L4 ");
}

TEST(one_who_holds_a_gpu_all_week_gets_a_second_after_twelve_hours)
{
    struct all_records records;

    fake_boot("Name=gpu File=/dev/nvidia[0-1]", "Queue=fair");
    expect(RESERVE(ANA, "gpu"), "L1: gpu 0");
    const char *second = fake_submit(ANA, (struct request){.gres = "gpu"});
    int hours = 0;
    for (; hours < 20; hours++) {
        const char *other = fake_submit(BEN, (struct request){.gres = "gpu"});
        tick(view, &(struct wakeups){0});
        expect_ok(all_records_load(&view->store, &records, &problem));
        if (all_records_find(&records, second))
            break;
        (void)fake_begin(BEN, other);
        fake_wait(3600);
        expect_ok(grant_end(view, all_records_find(&records, other), RELEASED));
    }
    assert_int_equal(hours, 13);
}

TEST(a_quota_applies_when_a_request_is_served)
{
    fake_boot(THREE_GPUS, "");
    fake_submit(ANA, (struct request){.gres = "gpu"});
    fake_submit(ANA, (struct request){.gres = "gpu:2"});
    fake_submit(ANA, (struct request){.gres = "gpu"});
    expect_ok(policy_of("MaxGRES=gpu:1", &view->policy));
    expect_ok(terms_renew(view, ANA));
    tick(view, &(struct wakeups){0});
    expect(all_grants(), "L1:active");
    assert_non_null(strstr(ticket_of("L2").waits_for, "over your limit of MaxGRES=gpu:1"));
    assert_non_null(strstr(ticket_of("L3").waits_for, "until one of your own leases ends"));
    expect(RESERVE(BEN, "gpu:a100"), "L4: gpu 1 (a100)");
}

TEST(time_limits_apply_when_a_request_is_served)
{
    fake_boot(THREE_GPUS, "MaxTime=12h");
    fake_submit(ANA, (struct request){.gres = "gpu", .time = 36000});
    fake_submit(ANA, (struct request){.gres = "gpu", .time = 600});
    expect_ok(policy_of("MaxTime=1h IdleTime=20m", &view->policy));
    expect_ok(terms_renew(view, ANA));
    tick(view, &(struct wakeups){0});
    struct grant longer = recorded(ANA, "L1"), shorter = recorded(ANA, "L2");
    assert_int_equal(longer.end - longer.start, 3600);
    assert_int_equal(shorter.end - shorter.start, 600);
    assert_true(longer.max_time == 3600 && longer.idle_time == 1200);
}

static const char *listed_waiters(void)
{
    struct text text = {.pool = scratch};

    expect_ok(waiters_list(&view->store, &waiters, &problem));
    EACH (waiter, waiters.at, waiters.n)
        text_add(&text, "%d:%u ", (int)waiter->number, waiter->site);
    return text_get(&text);
}

TEST(the_index_has_the_last_word_on_each_ticket_and_can_be_lost)
{
    static const char *const added[] = {"L5", "L9", "L2", "L7", "L9"};

    fake_boot(THREE_GPUS, "");
    for (unsigned i = 0; i < ARRAY_SIZE(added); i++)
        expect_ok(
            waiter_add(&view->store, &(struct ticket){added[i], ANA, "ana", .site = i}, &problem));
    waiter_remove(&view->store, 5);
    waiter_remove(&view->store, 3);
    expect(listed_waiters(), "2:2 7:3 9:4 ");
    expect(listed_waiters(), "2:2 7:3 9:4 ");
    put_file("state/queue/.index-3", "cut off");
    expect(listed_waiters(), "2:2 7:3 9:4 ");
    assert_int_equal(unlink("state/queue/.index-3"), 0);
    waiter_remove(&view->store, 7);
    expect(listed_waiters(), "2:2 9:4 ");
}

TEST(a_stopped_waiter_is_passed_over_and_keeps_its_place)
{
    fake_boot("Name=gpu File=/dev/nvidia0", "");
    RESERVE(ANA, "gpu");
    RESERVE(BEN, "gpu");
    RESERVE(CY, "gpu");
    RESERVE(ANA, "gpu");
    fake.processes[1].stopped = true;
    expect(after_ending(ANA, "L1"), "L3:active");
    fake.processes[1].stopped = false;
    expect(after_ending(CY, "L3"), "L2:active");
}

TEST(commands_that_race_to_gresd_are_served_as_they_were_started)
{
    struct waiter raced[] = {{.number = 1, .slot = 1, .uid = ANA, .asker = {12, 5}},
                             {.number = 2, .slot = 2, .uid = BEN, .asker = {9, 4}},
                             {.number = 3, .slot = 3, .uid = ANA, .asker = {11, 5}}};
    struct waiters line = {raced, 3};

    fake_boot(THREE_GPUS, "");
    turns_order(view, &(struct all_records){0}, &line);
    assert_true(line.at[0].number == 3 && line.at[1].number == 2 && line.at[2].number == 1);
}

TEST(like_requests_behind_the_first_are_neither_read_nor_written)
{
    struct all_records records = {0};

    fake_boot("Name=gpu File=/dev/nvidia0", "");
    RESERVE(BEN, "gpu");
    for (int i = 0; i < 3; i++)
        fake_submit(ANA, (struct request){.gres = "gpu", .note = format("%d", i)});
    tick(view, &(struct wakeups){0});
    assert_true(ticket_of("L2").waits_for && !ticket_of("L3").waits_for);
    expect_ok(tickets_load(view, &records, &problem));
    expect(records.tickets[2].waits_for, "its turn, after L3");
}

/* A ticket that has been weighed says what it waits for. */
static int count_weighed(void)
{
    struct ticket ticket;
    int count = 0;

    tick(view, &(struct wakeups){0});
    expect_ok(waiters_list(&view->store, &waiters, &problem));
    EACH (waiter, waiters.at, waiters.n)
        count +=
            ticket_load(&view->store, lease_id(scratch, waiter->number), &ticket, &problem) >= 0 &&
            ticket.waits_for;
    return count;
}

TEST(a_flood_of_unlike_runs_is_not_weighed_one_by_one)
{
    fake_boot(THREE_GPUS "Name=tape Count=100 Flags=CountOnly\n", "");
    RESERVE(BEN, "gpu:tesla,tape:100");
    for (int i = 1; i <= 50; i++)
        fake_submit(ANA, (struct request){.gres = "gpu:tesla", .time = 60 * (int64_t)i});
    assert_int_equal(count_weighed(), 1);
    const char *other = fake_submit(ANA, (struct request){.gres = "gpu:a100"});
    assert_int_equal(count_weighed(), 1);
    assert_non_null(recorded(ANA, other).id);
    for (int i = 1; i <= 50; i++)
        fake_submit(ANA, (struct request){.gres = format("tape:%d", i)});
    assert_int_equal(count_weighed(), 32);
    assert_non_null(strstr(RESERVE(ANA, "gpu:a100"), ": gpu 1"));
}
