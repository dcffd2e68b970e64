/* Shares of a GPU's memory: booking them, watching them, and ending them apart. */
#include "launcher/ending/end_grant.h"
#include "launcher/leases/restore.h"
#include "launcher/records/keep_lasting.h"
#include "launcher/upkeep/share_watch.h"
#include "launcher/upkeep/tick.h"
#include "pam_gres/grant/journal.h"
#include "tests/unit/fake/node.h"

#define G (INT64_C(1) << 30)
#define ONE_GPU "Name=gpu Type=a100 File=/dev/nvidia0\n"
#define GPU0 "/dev/nvidia0"

static void boot(const char *gres_conf, const char *policy)
{
    fake_boot(gres_conf, policy);
    fake_size_gpus(80 * G);
}

static const char *share(uid_t uid, const char *gres, int64_t gib)
{
    return fake_reserve(uid, (struct request){.gres = gres, .gpu_share = gib * G});
}

static struct fake_process *at_work(struct fake_process *process, int64_t gib)
{
    process->context = GPU0;
    process->gpu_memory = gib * G;
    return process;
}

static struct fake_process *command(uid_t uid, const char *id, int64_t gib)
{
    struct scope scope = {.unit = format("gres-run-%zu.scope", fake.n_processes), .command = true};

    return at_work(fake_enter(uid, scope, id, GPU0), gib);
}

static void end(uid_t uid, const char *id)
{
    struct grant lease = recorded(uid, id);

    view->drivers = (struct drivers){0};
    expect_done(grant_end(view, &lease, RELEASED));
}

static const char *look_after(int64_t seconds)
{
    struct all_records records;

    fake_wait(seconds);
    view->drivers = (struct drivers){0};
    view_ask_drivers(view, 0, DRIVER_PATIENCE);
    expect_ok(all_records_load(&view->store, &records, &problem));
    struct node_accounts accounts = shares_measure(view, &records);
    shares_enforce(view, &accounts);
    return all_grants();
}

static const char *serve(void)
{
    fake_wait(1);
    tick(view, &(struct wakeups){0});
    return all_grants();
}

TEST(shares_pack_and_leave_room_for_contexts)
{
    boot(THREE_GPUS, "");
    expect(share(ANA, "gpu", 40), "L1: 40G of gpu 0 (a100)");
    expect(share(BEN, "gpu:tesla", 40), "L2: 40G of gpu 2 (tesla)");
    expect(share(BEN, "gpu:tesla", 20), "L3: 20G of gpu 2 (tesla)");
    expect(share(CY, "gpu", 10), "L4: 10G of gpu 2 (tesla)");
    expect(share(CY, "gpu:2", 5), "L5: 5G of gpu 0 (a100), 5G of gpu 2 (tesla)");
    expect(fake_reserve(CY, (struct request){.gres = "gpu"}), "L6: gpu 1 (a100)");
    assert_non_null(strstr(share(ANA, "gpu", 35), "L7 waits for gpu --gpu-mem=35G, held by"));
    struct grant lease = recorded(ANA, "L1");
    expect(journal_gpu_usage(scratch, &lease), "a100:40960/81920");
}

TEST(two_halves_do_not_fit_with_their_contexts)
{
    boot(THREE_GPUS, "");
    expect(share(ANA, "gpu", 40), "L1: 40G of gpu 0 (a100)");
    expect(share(BEN, "gpu", 40), "L2: 40G of gpu 1 (a100)");
}

TEST(what_no_gpu_can_meet_is_refused_with_the_sizes)
{
    boot(THREE_GPUS "Name=shard Count=4 File=/dev/nvidia0", "");
    view->inventory.gres.at[2].memory = view->inventory.gres.at[2].room = 24564 * (G >> 10);
    expect(share(ANA, "gpu", 80),
           FAILS "n1 has 2 a100 of 80G (shares up to 81152M); 1 tesla of 24.0G");
    expect(share(ANA, "gpu:3", 30), FAILS "can never be met");
    expect(share(ANA, "shard", 1), FAILS "is a share already");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu", .gpu_share = INT64_MAX}),
           FAILS "never");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu", .least_gpu_memory = 81 * G}),
           FAILS "--min-gpu-mem=81G can never be met: n1 has 2 a100 of 80G; 1 tesla of 24.0G");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu:2", .least_gpu_memory = 25 * G}),
           "L1: gpu 0 (a100), gpu 1 (a100)");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu", .least_gpu_memory = 24 * G}),
           "L2: gpu 2 (tesla)");
}

TEST(a_share_needs_a_way_to_keep_it_unless_it_is_advisory)
{
    boot(ONE_GPU, "");
    view->inventory.gres.at->keeping = KEPT_BY_NOTHING;
    expect(share(ANA, "gpu", 8), FAILS "can neither limit nor tell");
    expect_ok(policy_of("GpuMemory=advisory", &view->policy));
    expect(share(ANA, "gpu", 8), "L1: 8G of gpu 0 (a100)");
}

TEST(a_request_waits_for_a_driver_that_has_yet_to_tell_the_sizes)
{
    fake_boot(ONE_GPU, "");
    fake.driver = DRIVER_HANGS;
    assert_non_null(strstr(share(ANA, "gpu", 8), "L1 waits"));
    fake_size_gpus(80 * G);
    expect(serve(), "L1:active");
}

TEST(a_gpu_is_shared_in_one_way_at_a_time)
{
    boot(ONE_GPU "Name=shard Count=4", "");
    expect(fake_reserve(ANA, (struct request){.gres = "shard:2"}), "L1: 2 shard of gpu 0 (a100)");
    assert_int_equal(recorded(ANA, "L1").gres->room, 40 * G);
    assert_non_null(strstr(share(BEN, "gpu", 8), "L2 waits for gpu --gpu-mem=8G, held by ana (L1"));
    end(ANA, "L1");
    expect(serve(), "L2:active");
    assert_non_null(strstr(fake_reserve(ANA, (struct request){.gres = "shard"}), "L3 waits"));
}

TEST(shares_count_as_their_fraction_in_a_quota)
{
    boot(THREE_GPUS, "MaxGRES=gpu:1");
    expect(share(ANA, "gpu", 40), "L1: 40G of gpu 0 (a100)");
    expect(share(ANA, "gpu:a100", 20), "L2: 20G of gpu 0 (a100)");
    assert_non_null(strstr(share(ANA, "gpu", 20), "L3: 20G"));
    assert_non_null(strstr(share(ANA, "gpu", 1), "until one of your own leases ends"));
    expect(share(BEN, "gpu:2", 1), FAILS "over your limit of MaxGRES=gpu:1");
    assert_non_null(strstr(share(BEN, "gpu", 1), ": 1G"));
    assert_non_null(strstr(fake_reserve(BEN, (struct request){.gres = "gpu"}), "your own leases"));
}

TEST(shares_do_not_starve_a_whole_gpu)
{
    boot(ONE_GPU, "");
    (void)fake_reserve(ANA, (struct request){.gres = "gpu", .gpu_share = G, .time = 3600});
    (void)fake_reserve(BEN, (struct request){.gres = "gpu"});
    assert_non_null(strstr(share(CY, "gpu", 1), "kept for the earlier request L2"));
    end(ANA, "L1");
    expect(serve(), "L2:active");
}

TEST(a_whole_gpu_is_not_awaited_where_a_share_has_no_end)
{
    boot(THREE_GPUS, "");
    (void)share(ANA, "gpu", 2);
    (void)fake_reserve(ANA, (struct request){.gres = "gpu:2", .time = 3600});
    assert_non_null(strstr(fake_reserve(BEN, (struct request){.gres = "gpu"}), "L3 waits"));
    expect(share(CY, "gpu", 8), "L4: 8G of gpu 0 (a100)");
}

TEST(a_share_is_leased_only_where_the_memory_is_free)
{
    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 10);
    (void)share(BEN, "gpu", 30);
    struct fake_process *greedy = command(ANA, "L1", 30);
    assert_non_null(strstr(share(CY, "gpu", 30), "work that uses 19.2G of gpu 0 beyond any share"));
    greedy->gpu_memory = 10 * G;
    expect(serve(), "L1:active L2:active L3:active");
}

TEST(the_watch_warns_and_ends_only_a_lease_that_cuts_in)
{
    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 10);
    (void)share(BEN, "gpu", 40);
    struct fake_process *first = command(ANA, "L1", 6), *neighbour = command(BEN, "L2", 5);
    expect(look_after(5), "L1:active L2:active");
    assert_false(recorded(ANA, "L1").warned_over);
    struct fake_process *second =
        at_work(fake_start(ANA, "user@61001.service/libpod-1.scope", GPU0), 6);
    expect(look_after(5), "L1:active L2:active");
    assert_true(recorded(ANA, "L1").warned_over);
    expect(look_after(600), "L1:active L2:active");

    second->gpu_memory = 40 * G;
    fake.driver = DRIVER_HANGS;
    expect(look_after(5), "L1:active L2:active");
    fake.driver = DRIVER_ANSWERS;
    expect(look_after(5), "L1:ending L2:active");
    expect(recorded(ANA, "L1").reason, "it used 46G of gpu 0, over its share of 10G (10.8G with a "
                                       "context's overhead), and the other shares lacked 6.8G");
    end(ANA, "L1");
    assert_true(!first->alive && !second->alive && neighbour->alive);
}

TEST(known_processes_are_charged_anew_without_a_search)
{
    struct all_records records;

    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 10);
    (void)share(BEN, "gpu", 40);
    struct fake_process *work = command(ANA, "L1", 5);
    command(BEN, "L2", 7);
    expect(look_after(5), "L1:active L2:active");
    expect_ok(all_records_load(&view->store, &records, &problem));
    struct gpu_accounts *accounts = shares_measure(view, &records).at;
    work->gpu_memory = 50 * G;
    struct drivers later = drivers_ask(scratch, (struct driver_question){0});
    accounts_recharge(accounts, &later);
    assert_int_equal(accounts->at[0].used, 50 * G);
    assert_int_equal(accounts->at[1].used, 7 * G);
    assert_int_equal(accounts->in_use, 57 * G);
}

TEST(a_lease_gets_its_notice_and_one_end_is_enough)
{
    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 10);
    (void)share(BEN, "gpu", 10);
    (void)share(CY, "gpu", 40);
    command(ANA, "L1", 12);
    command(BEN, "L2", 40);
    expect(look_after(5), "L1:active L2:active L3:active");
    expect(look_after(5), "L1:active L2:active L3:active");
    expect(look_after(5), "L1:active L2:ending L3:active");
    expect(look_after(60), "L1:active L2:ending L3:active");
}

TEST(memory_without_a_lease_ends_no_lease_that_keeps_to_its_share)
{
    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 10);
    (void)share(BEN, "gpu", 40);
    command(ANA, "L1", 10);
    at_work(fake_start(0, "server.service", GPU0), 60);
    expect(look_after(5), "L1:active L2:active");
    expect(look_after(60), "L1:active L2:active");
}

TEST(a_login_has_the_sum_of_its_reservations)
{
    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 10);
    (void)share(ANA, "gpu", 10);
    (void)share(BEN, "gpu", 55);
    struct fake_process *notebook = at_work(
        fake_enter(ANA, (struct scope){.unit = "session-1.scope", .follows = true}, NULL, GPU0),
        15);
    struct fake_process *modest = command(ANA, "L1", 5);
    (void)look_after(5);
    expect(look_after(60), "L1:active L2:active L3:active");
    notebook->gpu_memory = 30 * G;
    (void)look_after(5);
    expect(look_after(60), "L1:active L2:ending L3:active");
    end(ANA, "L2");
    assert_true(!notebook->alive && modest->alive);
    expect(look_after(60), "L1:active L3:active");
}

TEST(a_login_keeps_what_fits_in_the_reservation_that_is_left)
{
    struct scope login = {.unit = "session-1.scope", .follows = true, .stays = true};

    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 40);
    (void)share(ANA, "gpu", 8);
    struct fake_process *large = at_work(fake_enter(ANA, login, NULL, GPU0), 35);
    struct fake_process *small = at_work(fake_start(ANA, login.unit, GPU0), 3);
    struct fake_process *own = command(ANA, "L2", 5);
    end(ANA, "L1");
    assert_true(!large->alive && small->alive && own->alive);
}

TEST(a_warning_of_long_ago_is_no_notice)
{
    boot(ONE_GPU, "");
    (void)share(ANA, "gpu", 10);
    (void)share(BEN, "gpu", 40);
    struct fake_process *work = command(ANA, "L1", 12);
    (void)look_after(5);
    work->gpu_memory = G;
    (void)look_after(86400);
    work->gpu_memory = 50 * G;
    expect(look_after(5), "L1:active L2:active");
    expect(look_after(10), "L1:ending L2:active");
}

static void end_one_of_two(int driver, const char *ended, bool login_stays)
{
    const char *run = fake_submit(ANA, (struct request){.gres = "shard"});

    (void)serve();
    (void)fake_begin(ANA, run);
    (void)fake_reserve(ANA, (struct request){.gres = "shard"});
    struct fake_process *of_run = command(ANA, "L1", 1),
                        *of_login = at_work(fake_enter(ANA,
                                                       (struct scope){.unit = "session-1.scope",
                                                                      .follows = true,
                                                                      .stays = true},
                                                       NULL, GPU0),
                                            1);
    struct fake_process *container =
        at_work(fake_start(ANA, "user@61001.service/libpod-1.scope", GPU0), 1);
    struct fake_process *monitor =
        fake_start(ANA, "user@61001.service/libpod-conmon-1.scope", NULL);
    container->parent = monitor->pid;
    monitor->variable = "GRES_GRANT=L1";
    fake.driver = driver;
    end(ANA, ended);
    assert_int_equal(of_login->alive, login_stays);
    assert_int_equal(of_run->alive, !login_stays);
    assert_int_equal(container->alive, !login_stays);
}

TEST(the_end_of_a_run_spares_its_users_reservation_of_that_gpu)
{
    boot(ONE_GPU "Name=shard Count=4", "");
    end_one_of_two(DRIVER_ANSWERS, "L1", true);
}

TEST(the_end_of_a_reservation_spares_its_users_run_on_that_gpu)
{
    boot(ONE_GPU "Name=shard Count=4", "");
    end_one_of_two(DRIVER_ANSWERS, "L2", false);
}

TEST(without_a_driver_leases_end_apart_by_their_open_files)
{
    fake_boot(ONE_GPU "Name=shard Count=4", "");
    end_one_of_two(NO_DRIVER, "L2", false);
}

TEST(a_reserved_share_outlasts_a_reboot)
{
    boot(ONE_GPU, "");
    view->inventory.gres.at->uuid = "GPU-0";
    (void)share(ANA, "gpu", 50);
    expect_done(lasting_sync(view, USEC_PER_SEC));
    fake_reboot();
    expect_done(leases_restore(view));
    assert_non_null(strstr(share(BEN, "gpu", 30), "waits"));
    assert_non_null(strstr(share(CY, "gpu", 20), ": 20G of gpu 0"));
}
