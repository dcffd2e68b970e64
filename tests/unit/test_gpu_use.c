/* Open is not in use: who keeps a GPU from others, and who is ended with a grant. */
#include "launcher/ending/end_grant.h"
#include "launcher/holders/spared.h"
#include "launcher/leases/reserve_in_use.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

#define ALL_GPUS "/dev/nvidia0,/dev/nvidia1,/dev/nvidia2"
#define TESLA ((struct request){.gres = "gpu:tesla"})

static struct fake_process *runtime(uid_t uid, const char *files, const char *context)
{
    struct fake_process *process = fake_start(uid, "session-1.scope", files);

    process->context = context;
    return process;
}

static struct fake_process *named(const char *name, bool runs_roots_program)
{
    struct fake_process *process = runtime(CY, ALL_GPUS, NULL);

    process->name = name;
    process->runs_roots_program = runs_roots_program;
    return process;
}

static void watch_for(int64_t seconds)
{
    for (; seconds > 0; seconds -= 2) {
        fake_wait(2);
        tick(view, &(struct wakeups){0});
    }
}

/* Ana has gpu 0 and the tesla, works on gpu 0 with both open, and gives the tesla back. */
static struct fake_process *release_beside_work(int driver)
{
    fake_boot(THREE_GPUS, "");
    fake.driver = driver;
    fake_grant(ANA, "L1", "0", "0-1");
    struct grant tesla = fake_grant(ANA, "L2", "2", "4-5");
    struct fake_process *work = runtime(ANA, "/dev/nvidia0,/dev/nvidia2", "/dev/nvidia0");

    assert_int_equal(grant_end(view, &tesla, RELEASED), 0);
    return work;
}

TEST(a_monitor_blocks_nothing_and_a_context_does)
{
    fake_boot(THREE_GPUS, "");
    fake.driver = DRIVER_ANSWERS;
    runtime(CY, ALL_GPUS, NULL);
    runtime(BEN, ALL_GPUS, "/dev/nvidia0");
    runtime(BEN, NULL, "/dev/nvidia1");
    expect(fake_reserve(ANA, (struct request){.gres = "gpu"}), "L1: gpu 2 (tesla)");
    assert_non_null(strstr(fake_reserve(ANA, (struct request){.gres = "gpu:a100"}),
                           "held by process 5000002 (python) without a lease, process 5000003"));
}

TEST(without_a_sure_answer_descriptors_decide)
{
    fake_boot(THREE_GPUS, "");
    struct fake_process *monitor = runtime(CY, ALL_GPUS, NULL);

    fake.driver = DRIVER_HANGS;
    assert_non_null(strstr(fake_reserve(ANA, TESLA), "without a lease"));
    fake.driver = DRIVER_ANSWERS;
    fake.orphaned = "/dev/nvidia2";
    watch_for(2);
    expect(all_grants(), "");
    monitor->alive = false;
    watch_for(2);
    expect(all_grants(), "L1:active");
}

TEST(monitors_of_the_policy_count_for_any_user)
{
    fake_boot(THREE_GPUS, "Monitors=btop,a_name_longer_than_the_kernels");
    named("btop", true);
    named("a_name_longer_than_the_kernels", true);
    expect(fake_reserve(ANA, TESLA), "L1: gpu 2 (tesla)");
    named("nvtop", true);
    named("btop", false);
    assert_non_null(strstr(fake_reserve(ANA, (struct request){.gres = "gpu"}),
                           "(nvtop) without a lease, process 5000005 (btop)"));
}

TEST(a_name_alone_excuses_no_context)
{
    fake_boot(THREE_GPUS, "");
    fake.driver = DRIVER_ANSWERS;
    named(MPS_SERVER, true)->context = "/dev/nvidia2";
    named(MPS_SERVER, false)->context = "/dev/nvidia0";
    expect(fake_reserve(ANA, TESLA), "L1: gpu 2 (tesla)");
    assert_non_null(
        strstr(fake_reserve(ANA, (struct request){.gres = "gpu:a100:2"}), "without a lease"));
}

TEST(no_program_may_use_a_gpu_that_it_was_spared_with)
{
    struct fake_process *work = release_beside_work(DRIVER_ANSWERS);

    work->name = MPS_SERVER;
    work->runs_roots_program = true;
    work->context = "/dev/nvidia2";
    watch_for(2);
    assert_false(work->alive);
}

TEST(work_on_a_kept_gpu_is_spared_until_it_uses_the_released_one)
{
    struct fake_process *work = release_beside_work(DRIVER_ANSWERS);

    assert_non_null(strstr(fake_reserve(BEN, TESLA), ": gpu 2 (tesla)"));
    watch_for(200);
    assert_true(work->alive);
    work->context = "/dev/nvidia2";
    watch_for(2);
    assert_false(work->alive);
    watch_for(6);
    assert_false(user_has_spared(view, ANA));
}

TEST(nothing_is_spared_without_a_driver)
{
    assert_false(release_beside_work(NO_DRIVER)->alive);
}

TEST(nothing_is_spared_while_the_driver_hangs)
{
    assert_false(release_beside_work(DRIVER_HANGS)->alive);
}

TEST(a_spared_process_that_cannot_be_watched_blocks_the_gpu)
{
    struct fake_process *work = release_beside_work(DRIVER_ANSWERS);

    fake.driver = DRIVER_HANGS;
    assert_non_null(strstr(fake_reserve(BEN, TESLA), "without a lease"));
    watch_for(200);
    assert_true(work->alive);
}

TEST(or_ends_after_a_minute_if_another_user_has_it)
{
    struct fake_process *work = release_beside_work(DRIVER_ANSWERS);

    fake_grant(BEN, "L3", "2", "4-5");
    fake.driver = DRIVER_HANGS;
    watch_for(58);
    assert_true(work->alive);
    watch_for(6);
    assert_false(work->alive);
}

TEST(the_new_holders_orphan_does_not_end_it)
{
    struct fake_process *work = release_beside_work(DRIVER_ANSWERS);
    struct fake_process *heir = runtime(ANA, "/dev/nvidia2", NULL);

    fake_grant(BEN, "L3", "2", "4-5");
    fake.orphaned = "/dev/nvidia2";
    watch_for(70);
    assert_true(work->alive);
    assert_false(heir->alive);
}

TEST(a_gpu_that_comes_back_may_be_used)
{
    struct fake_process *work = release_beside_work(DRIVER_ANSWERS);

    fake_grant(ANA, "L3", "2", "4-5");
    work->context = "/dev/nvidia2";
    watch_for(10);
    assert_true(work->alive);
}

TEST(a_process_without_a_context_outlives_the_last_gpu)
{
    struct fake_process *work = release_beside_work(DRIVER_ANSWERS);
    struct fake_process *training = runtime(ANA, "/dev/nvidia0", "/dev/nvidia0"),
                        *loader = runtime(ANA, "/dev/nvidia0", NULL);
    struct grant last = recorded(ANA, "L1");

    work->context = NULL;
    loader->parent = training->pid;
    assert_int_equal(grant_end(view, &last, RELEASED), 0);
    watch_for(200);
    assert_false(training->alive || loader->alive);
    assert_true(work->alive);
    work->context = "/dev/nvidia0";
    watch_for(2);
    assert_false(work->alive);
}

TEST(beside_an_orphaned_context_only_work_on_a_kept_gpu_is_spared)
{
    fake_boot(THREE_GPUS "Name=nic File=/dev/nic0\n", "");
    fake.driver = DRIVER_ANSWERS;
    fake_grant(ANA, "L1", "0", "0-1");
    struct grant lease = fake_grant(ANA, "L2", "2-3", "4-5");
    struct fake_process *work = runtime(ANA, ALL_GPUS, "/dev/nvidia0"),
                        *worker = runtime(ANA, ALL_GPUS, NULL),
                        *monitor = runtime(ANA, ALL_GPUS, NULL),
                        *user = runtime(ANA, ALL_GPUS, "/dev/nvidia2"),
                        *hidden = runtime(ANA, NULL, "/dev/nvidia2"),
                        *with_nic = runtime(ANA, ALL_GPUS ",/dev/nic0", "/dev/nvidia0"),
                        *launcher = runtime(ANA, ALL_GPUS, NULL),
                        *others = runtime(BEN, NULL, "/dev/nvidia2");

    work->parent = launcher->pid;
    worker->parent = work->pid;
    user->parent = work->pid;
    hidden->ignores_sigterm = true;
    fake.orphaned = "/dev/nvidia2"; /* as while the workers of a killed run are dying */
    assert_int_equal(grant_end(view, &lease, RELEASED), 0);
    assert_true(work->alive && worker->alive && launcher->alive && others->alive);
    assert_false(monitor->alive || user->alive || hidden->alive || with_nic->alive);
}

TEST(setup_reserves_what_each_user_computes_on_and_watches_the_rest)
{
    struct strv lines = {0};

    fake_boot(THREE_GPUS, "");
    fake.driver = DRIVER_ANSWERS;
    struct fake_process *ana = runtime(ANA, ALL_GPUS, "/dev/nvidia0");
    runtime(CY, ALL_GPUS, NULL);
    expect_ok(reserve_devices_in_use(view, false, &lines));
    expect(joined(lines), "ana is using gpu 0 (a100), and keeps it as reservation L1 until it is "
                          "idle for 1h");
    expect(fake_reserve(ANA, (struct request){.cpus = 1}), "L2: no GRES"); /* sets her fence */
    expect(fake_reserve(BEN, TESLA), "L3: gpu 2 (tesla)");

    ana->context = "/dev/nvidia1";
    watch_for(4);
    assert_true(ana->alive);
    ana->context = "/dev/nvidia2";
    watch_for(2);
    assert_false(ana->alive);
}
