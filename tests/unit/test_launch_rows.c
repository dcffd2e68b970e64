/* An environment is kept for as long as its runs can be retried, and then erased. */
#include <fcntl.h>

#include "launcher/runs/mend.h"
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"
#define GPU ((struct run){.ticket.request.gres = "gpu"})
#define KEPT (KEPT_DAYS * INT64_C(86400))

static const char *launches_after(int64_t seconds)
{
    fake_wait(seconds);
    expect_done(runs_mend(view));
    return stored("SELECT batch FROM launches");
}

static bool is_on_the_disk(const char *text)
{
    AUTO_FD int fd = open("lasting/gres.db", O_RDONLY | O_CLOEXEC);
    char *bytes = pool_alloc(scratch, 1 << 20, 1);
    ssize_t size = read(fd, bytes, 1 << 20);

    assert_in_range(size, 1, (1 << 20) - 1);
    return memmem(bytes, (size_t)size, text, strlen(text));
}

TEST(it_leaves_the_disk_30_days_after_the_end_and_the_start_of_the_command_stays)
{
    struct run model = GPU;

    fake_boot(ONE_GPU, "");
    model.command = format("train %02000d", 7);
    fake_submit_runs(ANA, model, 0);
    expect(launches_after(2 * KEPT), "1");
    after_upkeep();
    (void)fake_begin(ANA, "L1");
    expect(launches_after(2 * KEPT), "1");
    fake_exit(ANA, "L1", 0);
    expect(launches_after(KEPT), "1");
    assert_true(is_on_the_disk("secret") && run_of(ANA, "L1").is_kept);
    expect(run_of(ANA, "L1").command, model.command);

    expect(launches_after(1), "");
    assert_false(is_on_the_disk("secret") || run_of(ANA, "L1").is_kept);
    expect(run_of(ANA, "L1").command, format("%.997s...", model.command));
}

TEST(an_array_keeps_it_for_the_last_of_its_runs)
{
    fake_boot(ONE_GPU, "");
    fake_submit_runs(ANA, GPU, 3);
    fake_cancel(ANA, "L1,L3");
    expect(launches_after(KEPT + 1), "1");
    after_run(ANA, "L2", 0);
    expect(launches_after(KEPT), "1");
    expect(launches_after(1), "");
}

TEST(a_user_who_is_over_the_room_loses_the_oldest_and_no_other_user_any)
{
    fake_boot(ONE_GPU, "");
    for (int number = 1; number <= 5; number++)
        fake_submit_runs(number == 1 ? BEN : ANA, GPU, 0);
    fake_cancel(BEN, "L1");
    fake_cancel(ANA, "L3");
    fake_wait(1);
    fake_cancel(ANA, "L2,L4");
    (void)stored("UPDATE runs SET kept = 1 << 29");
    expect(launches_after(0), "1; 2; 4; 5");
}

TEST(a_large_sweep_is_erased_in_steps)
{
    fake_boot(ONE_GPU, "");
    fake_cancel(ANA, fake_submit_runs(ANA, GPU, 300));
    expect(launches_after(KEPT + 1), "1");
    expect(launches_after(0), "");
}
