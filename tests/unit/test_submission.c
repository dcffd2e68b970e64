/* What gresd reads from the descriptor of a gres submit. */
#include <limits.h>

#include "launcher/state/id_ranges.h"
#include "launcher/state/runs.h"
#include "launcher/state/submission.h"
#include "tests/unit/support.h"

#define HEAD "Version=1\nSubmission"

static struct submission got;

static const char *parsed(const char *text)
{
    return submission_parse(scratch, text, &got, &problem) < 0 ? NULL : got.launch;
}

TEST(it_comes_back_whole_whatever_its_texts_have)
{
    struct task tasks[] = {{0, "a\nEnd\nb", 9}, {7, NULL, 0}};
    struct submission sent = {"x 'y'\nEnd\n", "/a dir",   "L1-L3",           "L5", 2,
                              true,           {tasks, 2}, "Version=1\nEnd\n"};

    expect(parsed(submission_format(scratch, &sent)), sent.launch);
    expect(format("%s|%s|%s|%s|%d|%d", got.command, got.directory, got.after, got.after_any,
                  got.most_at_once, got.notifies),
           "x 'y'\nEnd\n|/a dir|L1-L3|L5|2|1");
    assert_true(got.tasks.n == 2 && got.tasks.at[1].index == 7 && !got.tasks.at[1].line);
    expect(got.tasks.at->line, tasks->line);
    assert_int_equal(got.tasks.at->retry_of, 0);
}

TEST(a_damaged_one_is_refused)
{
    static const struct example examples[] = {
        {HEAD "\nEnd\nlaunch", "launch"},
        {HEAD "\nEnd\n", FAILS "has no command"},
        {HEAD " MostAtOnce=-1\nEnd\nlaunch", FAILS "over a limit"},
        {HEAD "\nTask Index=x\nEnd\nlaunch", FAILS "the submission"},
        {HEAD "\nTask Index=1\n", FAILS "the submission"},
        {"Version=1\nEnd\nlaunch", FAILS "the submission"},
        {"", FAILS "the submission"},
    };

    expect_each(parsed, examples);
}

TEST(each_limit_is_exact)
{
    static const struct {
        const char *key;
        int limit;
    } cases[] = {{" Command", COMMAND_LIMIT},
                 {" Directory", PATH_MAX},
                 {" After", ID_LIST_LIMIT},
                 {" AfterAny", ID_LIST_LIMIT},
                 {"\nTask Line", LINE_LIMIT}};
    struct submission sent = {.tasks.at = pool_alloc(scratch, MOST_TASKS + 1, sizeof(struct task)),
                              .launch = "x"};

    for (int over = 0; over <= 1; over++) {
        EACH (c, cases, ARRAY_SIZE(cases))
            expect(parsed(format(HEAD "%s=%0*d\nEnd\nx", c->key, c->limit + over, 0)),
                   over ? FAILS " over " : "x");
        sent.tasks.n = MOST_TASKS + over;
        expect(parsed(submission_format(scratch, &sent)), over ? FAILS " over " : "x");
    }
}
