/* gres hold, unhold and top */
#include <stdio.h>

#include "launcher/cli/ids.h"
#include "launcher/util/fatal_pool.h"

static int move(struct cli *cli, const char *method, const char *done, const char *lack)
{
    struct reply reply;

    (void)cli_option(cli);
    struct call call = {.id = ids_of_arguments(cli)};
    if (!call.id)
        cli_usage(cli, "give the ids of runs, or a range such as L5-L9");
    if (cli_call(cli, method, &call, &reply, NULL) < 0)
        return cli_fail(cli);

    struct strv ranges = split(cli->pool, reply.id, ",");
    EACH_STRING (range, ranges)
        printf("%s %s\n", done, *range);
    EACH_STRING (problem, reply.problems)
        cli_say("%s", *problem);
    if (!reply.id && !reply.problems.n)
        cli_say("%s; see gres status", lack);
    return reply.problems.n || !reply.id ? EXIT_REFUSED : 0;
}

static int hold(struct cli *cli)
{
    return move(cli, "Hold", "held", "none of these runs waits");
}

static int unhold(struct cli *cli)
{
    return move(cli, "Unhold", "unheld", "none of these runs is held");
}

static int top(struct cli *cli)
{
    return move(cli, "Top", "moved up", "none of these runs waits");
}

const struct command hold_command = {
    .name = "hold",
    .summary = "keep submitted runs from starting",
    .help = "Usage: gres hold ID...\n\n"
            "The runs keep their places, and hold no GPU back. root may hold anyone's, and only\n"
            "root can lift that.\n\n"
            "Example:\n  gres hold L5-L14\n",
    .run = hold,
};

const struct command unhold_command = {
    .name = "unhold",
    .summary = "let held runs start again",
    .help = "Usage: gres unhold ID...\n\n"
            "Undoes gres hold.\n\n"
            "Example:\n  gres unhold L5-L14\n",
    .run = unhold,
};

const struct command top_command = {
    .name = "top",
    .summary = "put submitted runs before your others",
    .help = "Usage: gres top ID...\n\n"
            "Puts the runs before your other submitted runs, in the order given. They pass no\n"
            "other user. For the load of the GPUs, see gres status.\n\n"
            "Example:\n  gres top L12\n",
    .run = top,
};
