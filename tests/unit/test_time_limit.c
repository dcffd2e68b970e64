/* What gres says of a time limit that is easily misread. */
#include "tests/unit/support.h"

#include "launcher/cli/time_limit.h"

static const char *doubt(const char *text)
{
    return or_else(time_limit_doubt(scratch, text), "");
}

TEST(only_minutes_and_seconds_are_in_doubt)
{
    static const struct example examples[] = {
        {"8:00", "8:00 is 8 minutes, as in Slurm; for 8 hours, write 8:00:00"},
        {"01:30", "01:30 is 1 minute and 30 seconds, as in Slurm; for 1 hour and 30 minutes, "
                  "write 01:30:00"},
        {"0:01", "0:01 is 1 second, as in Slurm; for 1 minute, write 0:01:00"},
        {"0:00", ""},
        {"8", ""},
        {"8h", ""},
        {"8:00:00", ""},
        {"1-8:00", ""},
    };
    expect_each(doubt, examples);
}
