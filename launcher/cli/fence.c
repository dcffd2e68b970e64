/* gres fence */
#include <stdio.h>

#include "launcher/cli/cli.h"
#include "pam_gres/confine/unit.h"
#include "pam_gres/policy/account.h"

static int fence_kept(struct cli *cli)
{
    struct reply reply;

    if (cli_call(cli, "FenceKept", &(struct call){0}, &reply, NULL) < 0)
        return cli_fail(cli);
    EACH_STRING (problem, reply.problems)
        cli_say("%s", *problem);
    return reply.problems.n ? EXIT_REFUSED : 0;
}

static int fence(struct cli *cli)
{
    struct account account;
    struct reply reply;
    bool docker = false;

    while (cli_option(cli) >= 0)
        docker = true;
    cli_expect_arguments(cli, !docker, !docker);
    if (geteuid() != 0) {
        cli_say("only root can set a user's fence; to enter your own, use gres run --fence");
        return EXIT_REFUSED;
    }
    if (docker)
        return fence_kept(cli);
    if (account_by_name(cli->pool, cli->argv[optind], &account, &cli->error) < 0 ||
        cli_call(cli, "Fence", &(struct call){.user = account.name}, &reply, NULL) < 0)
        return cli_fail(cli);
    if (!reply.id)
        cli_say("%s has no fence: the user is exempt, or the node does not enforce", account.name);
    puts(unit_slice_name(cli->pool, account.uid));
    return 0;
}

const struct command fence_command = {
    .name = "fence",
    .summary = "set a user's fence now, for a daemon that starts the user's work (root)",
    .help = "Usage: gres fence USER\n"
            "       gres fence --docker\n\n"
            "Prints the name of the user's slice. Whatever starts in it within two minutes has\n"
            "only that user's GPUs, cores and memory.\n\n"
            "  --docker   set the fence of each user who has made a Docker container\n\n"
            "Example:\n  systemd-run --uid=alice --slice=\"$(gres fence alice)\" jupyter lab\n",
    .options = (const struct option[]){{"docker", no_argument, NULL, OPTION_FIRST}, {0}},
    .run = fence,
};
