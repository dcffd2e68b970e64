/* Submitting runs again. */
#include "launcher/runs/mend.h"
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"
#define DAY INT64_C(86400)

static const char *submit(uid_t uid, const char *after, size_t count)
{
    return fake_submit_runs(uid, (struct run){.ticket = {.request.gres = "gpu", .after = after}},
                            count);
}

static const char *retry(const char *list)
{
    return fake_retry(ANA, &(struct retry){.list = list});
}

/* With its problems after a "|". */
static const char *retry_failed(const char *list)
{
    struct retry asked = {.list = list, .only_failed = true};
    const char *made = fake_retry(ANA, &asked);

    return made && asked.problems.n ? format("%s|%s", made, joined(asked.problems)) : made;
}

TEST(a_retry_is_as_its_run_was_but_not_held)
{
    struct run model = {.ticket.request = {.gres = "gpu", .cpus = 2, .time = 90, .note = "n"},
                        .command = "train",
                        .directory = "/work",
                        .notifies = true,
                        .limits = split(scratch, "Nice=7,7:10:20", ",")};

    fake_boot(ONE_GPU, "");
    fake_submit_runs(ANA, model, 0);
    fake_move(ANA, "L1", MOVE_HOLD);
    fake_cancel(ANA, "L1");
    expect(fake_retry(ANA, &(struct retry){"L1", .limits = split(scratch, "Nice=0,7:1:15", ",")}),
           "L2");
    expect(stored("SELECT command, directory, log, notice, retry_of, limits, record"
                  " FROM runs JOIN launches USING (batch) WHERE id = 2"),
           "train /work /log 0 1 Nice=7,7:10:15 secret");
    struct ticket ticket = run_of(ANA, "L2").ticket;
    expect(format("%s %d %s %s", request_describe(scratch, &ticket.request),
                  (int)ticket.request.time, ticket.request.note, or_else(ticket.array, "single")),
           "gpu, 2 CPUs 90 n single");
    expect(run_of(ANA, "L1").retried_as, "L2");
    expect(after_upkeep(), "L2:active");
}

TEST(the_failures_of_an_array_form_a_new_one_with_their_indexes_and_lines)
{
    fake_boot(THREE_GPUS, "");
    fake_submit_runs(ANA, (struct run){.ticket = {.request.gres = "gpu", .most_at_once = 1}}, 5);
    (void)stored("UPDATE runs SET command = 'line' || position");
    fake_cancel(ANA, "L5");
    for (int number = 1; number <= 4; number++)
        after_run(ANA, lease_id(scratch, number), number % 2 == 0);
    expect(retry_failed(NULL), "L6-L7");
    expect(stored("SELECT position, command, retry_of FROM runs WHERE id > 5"),
           "1 line1 2; 3 line3 4");
    expect(after_upkeep(), "L6:active");
    expect(listed_queue(), "L7: a run of L6-L7 to end, as at most 1 runs at once");
    expect(retry_failed(NULL), "");
    expect(retry_failed("L1-L7"), "");
}

TEST(only_own_runs_that_have_ended_are_retried)
{
    static const struct example examples[] = {
        {"L2", FAILS "you have no submitted run L2"},
        {"L1,L2", FAILS "you have no submitted run L2"},
        {"L1,L3", FAILS "run L3 has not ended"},
        {"L2-L3", ""},
        {"L1-L3,L1", "L4"},
    };

    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 0);
    submit(BEN, NULL, 0);
    submit(ANA, NULL, 0);
    after_run(ANA, "L1", 0);
    after_run(BEN, "L2", 1);
    expect(retry_failed(NULL), "");
    expect_each(retry, examples);

    fake.names[BEN - ANA] = "bea"; /* the uid's new owner */
    expect(fake_retry(BEN, &(struct retry){.list = "L2"}), FAILS "you have no submitted run L2");
    expect(fake_retry(BEN, &(struct retry){.only_failed = true}), "");
}

static void break_chain(void)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 0);
    submit(ANA, "L1", 0);
    submit(ANA, "L1-L2", 2);
    after_run(ANA, "L1", 0);
    after_run(ANA, "L2", 1);
}

TEST(a_chain_starts_again_from_where_it_broke)
{
    break_chain();
    expect(retry("L3"), FAILS "cannot retry L3: it would wait for L2 to succeed, but L2 has "
                              "failed; retry both");
    expect(retry_failed(NULL), "L5-L7");
    after_run(ANA, "L5", 1);
    expect(retry_failed(NULL), "L8-L10");
    expect(retry("L3"), "L11");
    expect(after_upkeep(), "L8:active");
    expect(listed_queue(), "L9: L8 to succeed; L10: L8 to succeed; L11: L8 to succeed");
    expect(after_run(ANA, "L8", 0), "L9:active");
}

TEST(a_chain_starts_again_after_its_head_has_failed_twice)
{
    break_chain();
    expect(retry("L2"), "L5");
    after_run(ANA, "L5", 1);
    expect(retry_failed(NULL), "L6-L8");
    expect(after_upkeep(), "L6:active");
    expect(listed_queue(), "L7: L6 to succeed; L8: L6 to succeed");
}

TEST(a_chain_whose_head_was_released_is_a_problem_only_if_it_is_named)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 0);
    submit(ANA, "L1", 0);
    fake_cancel(ANA, "L1");
    expect(retry_failed(NULL), "");
    expect(retry_failed("L2"), "|cannot retry L2: it would wait for L1 to succeed, but L1 was "
                               "cancelled; retry both");
}

TEST(a_retry_waits_for_no_run_that_came_with_or_after_its_own)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 0);
    submit(ANA, "L1-L99", 2);
    submit(ANA, "L1", 0);
    after_run(ANA, "L1", 0);
    after_run(ANA, "L2", 1);
    after_run(ANA, "L3", 1);
    expect(retry("L3"), "L5");
    expect(stored("SELECT run FROM needs"), "");
}

TEST(an_erased_environment_refuses_all_unless_only_failures_are_asked_for)
{
    fake_boot(ONE_GPU, "");
    submit(ANA, NULL, 2);
    submit(ANA, NULL, 0);
    fake_move(ANA, "L2-L3", MOVE_HOLD);
    after_run(ANA, "L1", 1);
    fake_wait(2 * DAY);
    fake_move(ANA, "L2-L3", MOVE_UNHOLD);
    after_run(ANA, "L2", 1);
    after_run(ANA, "L3", 1);
    fake_wait(29 * DAY);
    expect_done(runs_mend(view));
    expect(retry_failed(NULL), "");
    expect(retry("L1-L3"), FAILS "cannot retry L1: its environment is gone");
    expect(retry_failed("L1-L3"), "L4-L5|cannot retry L1: its environment is gone, as it is kept "
                                  "for only 30 days; gres show has its command");
    expect(after_run(ANA, "L4", 0), "L5:active");
}

TEST(a_refusal_of_a_later_run_takes_back_the_earlier_ones)
{
    fake_boot(THREE_GPUS, "");
    submit(ANA, NULL, 2);
    fake_submit(ANA, (struct request){.gres = "gpu:3"});
    fake_cancel(ANA, "L1-L3");
    fake_change_inventory(ONE_GPU, "pack:2 core:2 pu:2");
    expect(retry("L1-L3"), FAILS "cannot retry L3");
    expect(stored("SELECT count(*), count(retried_as) FROM runs"), "3 0");
    expect(after_upkeep(), "");
}

TEST(a_retry_gets_no_more_time_than_the_policy_gives_now)
{
    fake_boot(ONE_GPU, "");
    fake_submit(ANA, (struct request){.gres = "gpu", .time = 600});
    fake_cancel(ANA, "L1");
    expect_ok(policy_of("MaxTime=2m", &view->policy));
    assert_int_equal(run_of(ANA, retry("L1")).ticket.request.time, 120);
}

static bool retry_chain(void)
{
    return retry("L2-L4");
}

static void check_all_or_none_retried(bool was_told)
{
    expect_done(runs_mend(view));
    const char *counts = stored("SELECT count(*), count(retried_as), (SELECT count(*) FROM needs),"
                                " (SELECT count(*) FROM launches) FROM runs");
    bool is_done = was_told || !streq(counts, "4 0 0 3");
    expect(counts, is_done ? "7 3 1 5" : "4 0 0 3");
    expect(after_upkeep(), is_done ? "L5:active" : "");
}

TEST(a_chain_is_retried_whole_or_not_at_all)
{
    fake_at_every_write(break_chain, retry_chain, check_all_or_none_retried);
}
