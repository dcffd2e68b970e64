/* gres reserve, extend, release and use: one call to gresd each. */
#include <stdio.h>

#include "launcher/cli/request.h"
#include "pam_gres/base/quantity.h"

static int reserve(struct cli *cli)
{
    struct order order = order_parse(cli);
    struct store store = {cli->pool, STATE_DIRECTORY};
    struct reply reply;
    struct grant lease;

    cli_expect_arguments(cli, 0, 0);
    if (!request_asks(&order.call.request))
        cli_usage(cli, "say what to reserve, as in gres reserve -G1");
    order.call.kind = GRANT_RESERVATION;
    if (order_lease(cli, &order, &reply) < 0 ||
        store_load_grant(&store, getuid(), reply.id, &lease, &cli->error) < 0)
        return cli_fail(cli);

    puts(lease.id);
    if (isatty(STDERR_FILENO))
        cli_say("%s; gres shell enters it, gres release %s ends it",
                grant_describe(cli->pool, &lease, time(NULL)), lease.id);
    return 0;
}

static int extend(struct cli *cli)
{
    struct reply reply;

    (void)cli_option(cli);
    cli_expect_arguments(cli, 2, 2);

    struct call call = {.id = id_argument(cli, cli->argv[optind])};
    const char *more = cli->argv[optind + 1];
    if (parse_duration(more + (*more == '+'), &call.request.time, &cli->error) < 0)
        cli_usage(cli, "%s", cli->error.text);
    if (cli_call(cli, "Extend", &call, &reply, NULL) < 0)
        return cli_fail(cli);
    puts(or_else(reply.notice, ""));
    return 0;
}

static int release(struct cli *cli)
{
    struct reply reply;

    (void)cli_option(cli);
    cli_expect_arguments(cli, 0, 1);
    if (cli_call(cli, "Release", &(struct call){.id = id_argument(cli, cli->argv[optind])}, &reply,
                 NULL) < 0)
        return cli_fail(cli);
    printf("released %s\n", or_else(reply.id, ""));
    return 0;
}

static int use(struct cli *cli)
{
    struct reply reply;
    int ids = 1;

    while (cli_option(cli) >= 0)
        ids = 0;
    cli_expect_arguments(cli, ids, ids);
    if (cli_call(cli, "Use", &(struct call){.id = id_argument(cli, cli->argv[optind])}, &reply,
                 NULL) < 0)
        return cli_fail(cli);
    printf("your next logins get %s\n", or_else(reply.notice, "what the node's policy picks"));
    return 0;
}

const struct command reserve_command = {
    .name = "reserve",
    .summary = "hold GPUs for all your shells until you release them",
    .help =
        "Usage: gres reserve REQUEST\n\n"
        "Waits its turn, then prints the id of a lease that outlives this command. New logins get\n"
        "it, and your open shells that are in no other lease can use it at once.\n\n" REQUEST_HELP
        "\nExample:\n  gres reserve -G1 -t 8h --note='thesis runs'\n",
    .letters = REQUEST_LETTERS,
    .options = request_options + 1,
    .run = reserve,
};

const struct command extend_command = {
    .name = "extend",
    .summary = "add time to a lease",
    .help = "Usage: gres extend ID TIME\n\n"
            "Adds TIME to the lease's limit. MaxTime= in the policy caps the total.\n\n"
            "Example:\n  gres extend L3 2h\n",
    .run = extend,
};

const struct command release_command = {
    .name = "release",
    .summary = "end a lease, or leave the queue",
    .help = "Usage: gres release [ID]\n\n"
            "Ends the lease, and the processes that still hold its devices. Without ID: the lease\n"
            "that you are in, else your only one. The id of a waiting request takes it out of the\n"
            "queue. root may release anyone's.\n\n"
            "Example:\n  gres release L3\n",
    .run = release,
};

const struct command use_command = {
    .name = "use",
    .summary = "choose the job or lease that your next logins get",
    .help = "Usage: gres use ID\n       gres use --clear\n\n"
            "The choice lasts until that job or lease ends, or until --clear.\n\n"
            "Example:\n  gres use 4711\n",
    .options = (const struct option[]){{"clear", no_argument, NULL, OPTION_FIRST}, {0}},
    .run = use,
};
