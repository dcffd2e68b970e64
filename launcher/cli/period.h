/* The options that gres report and gres history share: the period, and --csv. */
#pragma once

#include "launcher/cli/cli.h"
#include "launcher/show/screen.h"

enum { OPTION_CSV = OPTION_FIRST, OPTION_MONTH, OPTION_AFTER_PERIOD };

#define PERIOD_LETTERS "S:U:"
/* clang-format off */
#define PERIOD_OPTIONS \
    {"since", required_argument, NULL, 'S'}, \
    {"until", required_argument, NULL, 'U'}, \
    {"month", required_argument, NULL, OPTION_MONTH}, \
    {"csv", no_argument, NULL, OPTION_CSV}
/* clang-format on */
#define PERIOD_HELP \
    "  -U, --until TIME   the end (default: now)\n" \
    "  --month MONTH      a whole month: 2025-03, this or last\n" \
    "  --csv              print CSV\n" \
    "  --json             print JSON\n\n" \
    "TIME is 2025-03-01 (its first minute), '2025-03-01 14:30', today, yesterday, now,\n" \
    "a time ago such as 7d or 12h, or @SECONDS since the epoch.\n\n"

struct period {
    int default_days;
    const char *since, *until, *month;
    bool csv;
};

/* Like cli_option(), but it takes the options above itself. */
int period_option(struct cli *cli, struct period *period);

/* After the options: a call with the period. It exits on bad usage. */
struct call period_call(struct cli *cli, const struct period *period);

/* Says so if the history does not reach back to `since`. */
void period_note_beginning(struct screen *screen, int64_t since, int64_t begins);
/* The same on standard error, as CSV has no place for it. */
void period_warn_of_beginning(struct pool *pool, int64_t since, int64_t begins);
