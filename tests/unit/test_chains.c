/* Runs that wait for other runs. */
#include "launcher/runs/mend.h"
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"

static const char *submit(uid_t uid, const char *after, const char *after_any, size_t count)
{
    struct ticket ticket = {.request.gres = "gpu", .after = after, .after_any = after_any};

    return fake_submit_runs(uid, (struct run){.ticket = ticket}, count);
}

TEST(a_run_starts_once_the_last_of_its_runs_has_ended_and_holds_nothing_back)
{
    fake_boot(THREE_GPUS, "");
    submit(ANA, NULL, NULL, 2);
    submit(ANA, "L1", "L2", 0);
    submit(BEN, NULL, NULL, 0);
    expect(after_upkeep(), "L1:active L2:active L4:active");
    expect(after_run(ANA, "L1", 0), "L2:active L4:active");
    expect(listed_queue(), "L3: L1 to succeed and L2 to end");
    expect(after_run(ANA, "L2", 1), "L3:active L4:active");
    expect(stored("SELECT count(*) FROM needs"), "0");
}

static void submit_chain(void)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, NULL, 0);
    submit(ANA, "L1", NULL, 2);
    submit(ANA, "L3", NULL, 0);
    submit(ANA, NULL, "L4", 0);
}

TEST(a_failure_passes_down_the_chain_with_its_reason)
{
    submit_chain();
    expect(after_run(ANA, "L1", 3), "L5:active");
    expect(stored("SELECT id, reason FROM history WHERE id != 'L1' ORDER BY id"),
           "L2 it waited for L1 to succeed, but L1 has failed; "
           "L3 it waited for L1 to succeed, but L1 has failed; "
           "L4 it waited for L3 to succeed, but L3 was cancelled");
    expect(listed_queue(), "");
}

TEST(a_release_passes_down_the_chain_and_names_only_what_was_asked_for)
{
    submit_chain();
    expect(fake_cancel(ANA, "L3"), "L3");
    expect(run_states(ANA, "L1-L5"), "waiting waiting cancelled cancelled waiting");
    expect(run_of(ANA, "L4").reason, "it waited for L3 to succeed, but L3 was cancelled");
}

TEST(a_reboot_keeps_a_chain_unless_it_ends_a_run_of_it)
{
    submit_chain();
    expect(after_a_reboot(), "L1:active");
    expect(listed_queue(),
           "L2: L1 to succeed; L3: L1 to succeed; L4: L3 to succeed; L5: L4 to end");
    (void)fake_begin(ANA, "L1");
    expect(after_a_reboot(), "L5:active");
    expect(run_states(ANA, "L1-L4"), "failed cancelled cancelled cancelled");
}

TEST(a_run_that_is_freed_stays_held)
{
    submit_chain();
    fake_move(ANA, "L2-L3", MOVE_HOLD);
    expect(after_run(ANA, "L1", 0), "");
    fake_move(ANA, "L3", MOVE_UNHOLD);
    expect(after_upkeep(), "L3:active");
}

TEST(a_run_that_must_succeed_is_not_excused_by_being_named_twice)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, NULL, 0);
    submit(ANA, "L1,L1", "L1", 0);
    expect(after_run(ANA, "L1", 1), "");
    expect(run_states(ANA, "L2"), "cancelled");
}

/* For "AFTER/AFTER-ANY": the runs that a new one then waits for. */
static const char *awaited(const char *lists)
{
    const char *slash = strchr(lists, '/');
    const char *id =
        submit(ANA, pool_strndup(scratch, lists, (size_t)(slash - lists)), slash + 1, 0);

    return id ? stored(format("SELECT run FROM needs WHERE batch = %s ORDER BY run", id + 1))
              : NULL;
}

TEST(only_own_runs_that_can_still_succeed_are_waited_for)
{
    static const struct example examples[] = {
        {"L1/", ""},
        {"/L1-L3", ""},
        {"L4-L6/", "4; 6"},
        {"L2/", FAILS "wait for L2 to succeed, but L2 has failed; retry that, or give --after-any"},
        {"L3-L4/", FAILS "L3 was cancelled"},
        {"L5/", FAILS "you have no submitted run L5"},
        {"L4/L5", FAILS "you have no submitted run L5"},
        {"L10/", FAILS "you have no submitted run L10"}, /* the id that it would get */
        {"L0-L1/", FAILS "you have no submitted run"},
        {"tomorrow/", FAILS "you have no submitted run tomorrow"},
    };

    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, NULL, 4);
    submit(BEN, NULL, NULL, 0);
    submit(ANA, NULL, NULL, 0);
    after_run(ANA, "L1", 0);
    after_run(ANA, "L2", 1);
    fake_cancel(ANA, "L3");
    expect_each(awaited, examples);
    expect(stored("SELECT max(id), (SELECT count(*) FROM needs) FROM runs"), "9 2");
}

static bool release_first(void)
{
    return fake_cancel(ANA, "L1");
}

static void check_all_or_none_cancelled(bool was_told)
{
    /* A ticket that lags behind the index is dropped by a tick, and written anew after that. */
    expect_done(runs_mend(view));
    (void)after_a_tick();
    expect_done(runs_mend(view));
    bool is_done = was_told || run_of(ANA, "L1").end;
    expect(after_upkeep(), is_done ? "L5:active" : "L1:active");
    expect(run_states(ANA, "L1-L4"),
           is_done ? "cancelled cancelled cancelled cancelled" : "waiting waiting waiting waiting");
    assert_true(!is_done || !*listed_queue());
}

TEST(a_cancellation_passes_down_whole_or_not_at_all)
{
    fake_at_every_write(submit_chain, release_first, check_all_or_none_cancelled);
}
