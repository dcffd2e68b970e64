/* The signals that a command gets, and the time that it has to save its work. */
#include <signal.h>

#include "launcher/ending/end_grant.h"
#include "launcher/records/grant_records.h"
#include "launcher/upkeep/tick.h"
#include "tests/unit/fake/node.h"

static struct grant lease;

static struct fake_process *start_command(const char *policy, bool shell, const char *files)
{
    fake_boot(THREE_GPUS, policy);
    lease = fake_grant(ANA, "L1", "2", "4-5");

    struct fake_process *command = fake_start(ANA, "run.scope", files);
    command->ignores_sigterm = true;
    fake_enter(
        ANA,
        (struct scope){
            .unit = "run.scope", .command = true, .shell = shell, .leader = {command->pid, 1}},
        "L1", NULL)
        ->alive = false;
    lease.kind = GRANT_RUN;
    lease.asker = (struct process_id){command->pid, 1};
    expect_ok(grant_save(view, &lease));
    return command;
}

TEST(one_sigterm_and_then_minutes)
{
    struct fake_process *work = start_command("KillGrace=5m", false, "/dev/nvidia2");
    int64_t began = fake.monotonic;
    int r;

    while ((r = grant_end(view, &lease, RELEASED)) == -EINPROGRESS)
        expect(work->signals, "TERM ");
    assert_true(r == 0 && !work->alive && !strstr(work->signals, "HUP"));
    assert_int_equal((fake.monotonic - began) / USEC_PER_SEC, 300);
}

TEST(an_interactive_shell_is_hung_up_only_when_it_is_alone)
{
    struct fake_process *shell = start_command("", false, NULL),
                        *work = fake_start(ANA, "run.scope", NULL);

    shell->terminal = 1;
    work->ignores_sigterm = true;
    expect_ok(grant_end(view, &lease, RELEASED));
    expect(shell->signals, "TERM KILL ");

    shell = start_command("", false, NULL);
    shell->terminal = 1;
    expect_ok(grant_end(view, &lease, RELEASED));
    expect(shell->signals, "TERM HUP ");
}

TEST(tmux_outlives_the_shell_that_started_it)
{
    struct fake_process *shell = start_command("", true, NULL),
                        *tmux = fake_start(ANA, "run.scope", NULL),
                        *work = fake_start(ANA, "run.scope", "/dev/nvidia2");

    expect_ok(grant_end(view, &lease, RELEASED));
    expect(shell->signals, "HUP ");
    expect(work->signals, "TERM ");
    assert_null(tmux->signals);
    expect(limits_of("run.scope"), "@");
    assert_null(strstr(fence_of(ANA), "nvidia"));
}

TEST(status_names_what_outlives_a_command)
{
    start_command("", false, NULL)->alive = false;
    struct fake_process *logger = fake_start(ANA, "run.scope", NULL);

    tick(view, &(struct wakeups){0});
    assert_null(recorded(ANA, "L1").kept_by);
    fake_wait(4);
    tick(view, &(struct wakeups){0});
    expect(recorded(ANA, "L1").kept_by, format("process %d (python)", logger->pid));
    expect_ok(grant_end(view, &lease, RELEASED));
    assert_true(logger->alive);
}

TEST(the_signal_comes_once_ahead_of_each_end)
{
    struct fake_process *work = start_command("", false, NULL);

    lease.end = lease.start + 600;
    lease.signal = SIGUSR1;
    lease.signal_lead = 300;
    expect_ok(grant_save(view, &lease));
    for (int minute = 0; minute < 9; minute++, fake_wait(60)) {
        tick(view, &(struct wakeups){0});
        expect(or_else(work->signals, ""), minute < 5 ? "" : "USR1 ");
    }
}

TEST(the_end_of_one_lease_leaves_another_its_own_grace)
{
    fake_boot("Name=gpu File=/dev/nvidia0\nName=shard Count=4", "NoGrant=deny");
    struct grant first = fake_grant(ANA, "L1", "1", "0-1"),
                 second = fake_grant(ANA, "L2", "1", "2-3");
    struct fake_process *saving =
        fake_enter(ANA, (struct scope){.unit = "b.scope", .command = true}, "L2", "/dev/nvidia0");

    expect_ok(grant_mark_ending(view, &second, RELEASED));
    expect_ok(grant_end(view, &first, RELEASED));
    assert_null(saving->signals);
    expect_ok(grant_end(view, &second, AS_MARKED));
    expect(saving->signals, "TERM ");
}

TEST(an_exempt_user_loses_only_what_computes_on_the_gpu)
{
    fake_boot(THREE_GPUS, "Exempt=yes");
    fake.driver = DRIVER_ANSWERS;
    lease = fake_grant(ANA, "L1", "2", "4-5");
    struct fake_process *user = fake_start(ANA, "s.scope", "/dev/nvidia2"),
                        *other = fake_start(ANA, "s.scope", "/dev/nvidia0,/dev/nvidia2");

    user->context = "/dev/nvidia2";
    other->context = "/dev/nvidia0";
    expect_ok(grant_end(view, &lease, RELEASED));
    assert_true(!user->alive && other->alive);
}
