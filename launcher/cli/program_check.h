/* Says at once what would keep a submitted run's program from starting, hours later. */
#pragma once

#include "launcher/cli/cli.h"

enum program_state {
    PROGRAM_RUNS,
    PROGRAM_DOUBTFUL, /* it starts, and may well fail */
    PROGRAM_NO_PATH,  /* it or its interpreter is a path that leads to nothing yet */
    PROGRAM_NO_NAME,  /* the same for a name that is not in PATH */
    PROGRAM_WRONG,
};

/* Looks for it as execvp() would in `search`, a value of PATH. Describes any state but the first.
 */
enum program_state program_examine(struct pool *pool, const char *program, const char *search,
                                   struct error *error);

/* Whether the user has a submitted run that waits or runs. */
bool user_has_runs(const struct store *store, uid_t uid);

/* Fails, or only warns of what is missing if an earlier run may yet make it. */
int program_check(struct cli *cli, const char *program, bool may_come_later);
