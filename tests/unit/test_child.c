/* Children with a deadline. */
#include "tests/unit/support.h"

#include <signal.h>

#include "launcher/util/child.h"

static const char *act(void *what)
{
    if (streq(what, "hang"))
        (void)pause();
    if (streq(what, "die"))
        (void)raise(SIGKILL);
    return what;
}

static const char *outcome(const char *what)
{
    int64_t patience = streq(what, "hang") ? USEC_PER_SEC / 20 : 60 * USEC_PER_SEC;
    const char *text;

    return child_run(scratch, "it", act, (void *)what, monotonic_usec() + patience, &text,
                     &problem) < 0
               ? NULL
               : text;
}

TEST(a_child_answers_or_is_given_up)
{
    static const struct example examples[] = {
        {"an answer", "an answer"},
        {"hang", FAILS "it did not answer in time"},
        {"die", FAILS "it was killed by signal 9"},
    };
    expect_each(outcome, examples);
}
