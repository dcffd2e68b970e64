/* What gresd tells of submitted runs, and to whom. */
#include "launcher/runs/describe.h"
#include "tests/unit/fake/node.h"

#define ONE_GPU "Name=gpu File=/dev/nvidia0"
#define GPU ((struct run){.ticket.request.gres = "gpu"})

static const char *described(uid_t uid, const char *list, bool all_open)
{
    struct run_owner asker = {.uid = uid, .user = uid ? fake.names[uid - ANA] : "root"};
    struct id_ranges found = {0};
    struct runs runs;

    if (IN_VIEW(runs_describe(view, &(struct run_question){asker, list, .all_open = all_open},
                              &runs)) < 0)
        return NULL;
    EACH (run, runs.at, runs.n) {
        assert_true(!run->launch && !run->limits.n);
        id_ranges_add(scratch, &found, lease_number(run->ticket.id));
    }
    return or_else(id_ranges_format(scratch, &found), "");
}

TEST(a_user_hears_only_of_own_runs_and_nobody_of_an_environment)
{
    static const struct {
        uid_t uid;
        bool all_open;
        const char *list, *expected;
    } cases[] = {
        {ANA, false, "L5,L1-L9", "L1-L3,L5"},
        {ANA, false, "L1,L4", FAILS "you have no submitted run L4"},
        {BEN, false, "L1-L3", FAILS "you have no submitted run in L1-L3"},
        {0, false, "L1-L9", "L1-L5"},
        {0, false, "L6", FAILS "there is no submitted run L6"},
        {BEN, false, NULL, "L4"},
        {CY, false, NULL, FAILS "you have no submitted run on n1"},
        {ANA, true, NULL, "L2-L3,L5"}, /* with the ended run of an open array */
        {CY, true, NULL, ""},
    };
    struct run model = {.ticket.request.gres = "gpu", .limits = split(scratch, "Nice=1", ",")};

    fake_boot(ONE_GPU, "");
    fake_submit_runs(ANA, model, 0);
    fake_submit_runs(ANA, model, 2);
    fake_submit_runs(BEN, model, 0);
    fake_submit_runs(ANA, model, 0);
    fake_cancel(ANA, "L1-L2");
    EACH (c, cases, ARRAY_SIZE(cases))
        expect(described(c->uid, c->list, c->all_open), c->expected);

    fake.names[0] = "anna"; /* the uid's new owner */
    expect(described(ANA, "L1-L9", false), FAILS "you have no submitted run");
    expect(described(ANA, NULL, false), FAILS "you have no submitted run");
    expect(described(ANA, NULL, true), "");
}

static const char *recent(uid_t uid, int most)
{
    struct run_question question = {{uid, fake.names[uid - ANA], false}, .recent = most};
    struct id_ranges found = {0};
    struct runs runs;

    expect_done(runs_describe(view, &question, &runs));
    EACH (run, runs.at, runs.n)
        id_ranges_add(scratch, &found, lease_number(run->ticket.id));
    return or_else(id_ranges_format(scratch, &found), "");
}

TEST(the_recent_runs_are_the_next_to_start_and_the_last_to_have_ended)
{
    fake_boot(ONE_GPU, "");
    fake_submit_runs(ANA, GPU, 10);
    fake_submit_runs(BEN, GPU, 0);
    fake_cancel(ANA, "L7-L9");
    fake_wait(5);
    fake_cancel(ANA, "L2");
    expect(recent(ANA, 1), "L1-L2");
    expect(recent(ANA, 2), "L1-L3,L9");
    expect(recent(ANA, INT32_MAX), "L1-L10");
    expect(recent(BEN, 5), "L11");
    expect(recent(CY, 5), "");
    fake.names[0] = "anna";
    expect(recent(ANA, 5), "");
}

TEST(a_long_answer_comes_in_parts_that_have_each_run_once)
{
    struct run_question question = {{ANA, "ana", false}, .list = "L1-L40"};
    struct run model = GPU;
    struct runs runs;
    int parts = 0;

    fake_boot(ONE_GPU, "");
    model.command = memset(pool_alloc(scratch, LINE_LIMIT + 1, 1), 'x', LINE_LIMIT);
    fake_submit_runs(ANA, model, 40);
    for (int more = 1; more; parts++) {
        expect_done(more = runs_describe(view, &question, &runs));
        EACH (run, runs.at, runs.n)
            assert_int_equal(lease_number(run->ticket.id), ++question.past);
    }
    expect(format("%d in %d", (int)question.past, parts), "40 in 3");
}

TEST(an_end_is_told_before_the_database_has_it)
{
    fake_boot(ONE_GPU, "");
    fake_submit_runs(ANA, GPU, 3);
    fake_move(ANA, "L3", MOVE_HOLD);
    after_upkeep();
    (void)fake_begin(ANA, "L1");
    expect(run_states(ANA, "L1-L3"), "running waiting held");
    fake_exit(ANA, "L1", 0);
    expect(stored("SELECT state FROM runs WHERE id = 1"), "running");
    expect(run_states(ANA, "L1-L3"), "succeeded waiting held");
}

TEST(only_a_command_that_exits_with_0_of_its_own_accord_has_succeeded)
{
    static const struct {
        int start, status; /* -1 for none */
        const char *reason, *expected;
    } cases[] = {
        {1, 0, "its command exited with status 0", "succeeded"},
        {1, 2, "its command exited with status 2", "failed, wrong"},
        {1, 0, "its time is up", "failed, wrong"},
        {1, 0, "its command exited with status 0" STOPPED_FROM_OUTSIDE, "failed, wrong"},
        {1, -1, NULL, "failed, wrong"},
        {1, 0, RELEASED_BY "ana", "cancelled"},
        {1, 0, "its reservation L1 has ended: " RELEASED_BY "ana", "failed, wrong"},
        {0, -1, RELEASED_BY "root", "cancelled"},
        {0, -1, "it waited for L1 to succeed, but L1 has failed", "cancelled, wrong"},
    };

    EACH (c, cases, ARRAY_SIZE(cases)) {
        struct run run = {.start = c->start,
                          .has_status = c->status >= 0,
                          .status = (int)max_of(c->status, 0),
                          .end = 2,
                          .reason = c->reason};
        expect(format("%s%s", run_state_names[run_state_of(&run)],
                      run_went_wrong(&run) ? ", wrong" : ""),
               c->expected);
    }
}
