/* One call's runs are accepted together or not at all. */
#include "launcher/records/renew_terms.h"
#include "launcher/runs/mend.h"
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"
#define GPU ((struct run){.ticket.request.gres = "gpu"})
#define COUNTS \
    "SELECT count(*), (SELECT count(*) FROM launches), (SELECT count(*) FROM needs) FROM runs"

static void submit_first(void)
{
    fake_boot(ONE_GPU, "");
    fake_submit_runs(ANA, GPU, 0);
}

static bool submit_array(void)
{
    return fake_submit_runs(ANA, (struct run){.ticket = {.request.gres = "gpu", .after = "L1"}}, 3);
}

static void check_all_or_none_queued(bool was_told)
{
    expect_done(runs_mend(view));
    /* Only a caller who heard nothing is left in doubt. */
    bool is_done = was_told || (fake.faults == KILLED && !streq(stored(COUNTS), "1 1 0"));
    expect(stored(COUNTS), is_done ? "4 2 1" : "1 1 0");
    expect(after_upkeep(), "L1:active");
    expect(listed_queue(),
           is_done ? "L2: L1 to succeed; L3: L1 to succeed; L4: L1 to succeed" : "");
}

TEST(an_array_is_queued_whole_or_not_at_all)
{
    fake_at_every_write(submit_first, submit_array, check_all_or_none_queued);
}

static const char *submit_with_token(uid_t uid, int64_t token)
{
    struct lease_request draft = {
        .ticket = {
            .uid = uid, .user = fake.names[uid - ANA], .kind = GRANT_SUBMIT, .token = token}};
    struct run model = {.ticket.request.gres = "gpu", .log = "/log", .launch = "secret"};
    struct process_id submitter = {fake_start(0, "submitter.service", NULL)->pid, 1};
    struct task tasks[] = {{.index = 4}, {.index = 8}};
    const char *made;

    expect_done(terms_renew(view, uid));
    expect_done(runs_submit(view, &draft, submitter, &model, (struct tasks){tasks, 2}, &made));
    return made;
}

TEST(a_call_that_is_repeated_gets_the_same_ids_and_another_user_does_not)
{
    const char *found;

    fake_boot(ONE_GPU, "");
    expect(submit_with_token(ANA, 7), "L1-L2");
    expect(submit_with_token(ANA, 7), "L1-L2");
    expect_done(runs_find_submitted(view, BEN, 7, &found));
    assert_null(found);
    expect(submit_with_token(BEN, 7), "L3-L4");
    expect(stored("SELECT position FROM runs"), "4; 8; 4; 8");
}

TEST(the_ids_of_an_array_are_not_given_again_after_a_power_cut)
{
    fake_boot(THREE_GPUS, "");
    expect(fake_submit_runs(ANA, GPU, 500), "L1-L500");
    fake_reboot();
    assert_true(lease_number(strtok((char *)fake_reserve(BEN, GPU.ticket.request), ":")) > 500);
}

TEST(an_array_that_would_pass_the_users_limit_leaves_nothing)
{
    submit_first();
    expect(fake_submit_runs(ANA, GPU, MOST_TASKS), FAILS "you would be over the limit of 10000");
    expect(fake_submit_runs(ANA, (struct run){0}, 2), FAILS "the request asks for nothing");
    expect(stored(COUNTS), "1 1 0");
}

TEST(a_user_whose_waiting_runs_fill_their_room_holds_up_no_other)
{
    submit_first();
    (void)stored("UPDATE runs SET kept = 1 << 30");
    expect(fake_submit_runs(ANA, GPU, 2), FAILS "at the limit of 1 GiB");
    assert_non_null(fake_submit_runs(BEN, GPU, 2));
    expect(stored(COUNTS), "3 2 0");
}

TEST(cancelling_and_submitting_again_cannot_fill_the_disk)
{
    submit_first();
    fake_cancel(ANA, "L1");
    (void)stored("UPDATE runs SET kept = 3 << 30");
    expect(fake_submit_runs(ANA, GPU, 0), FAILS "your ended runs take over 2 GiB");
    expect_done(runs_mend(view));
    assert_non_null(fake_submit_runs(ANA, GPU, 0));
}
