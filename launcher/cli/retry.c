/* gres retry */
#include "launcher/cli/runs.h"
#include "launcher/cli/show.h"

enum { OPTION_FAILED = OPTION_FIRST };

/* The runs exist by now, so a failure still names them. */
static int print_json(struct cli *cli, const char *ids)
{
    struct runs runs = {0};

    if (ids && runs_fetch(cli, &(struct call){.id = ids}, &runs) < 0) {
        cli_say("the new runs are %s, but they cannot be shown: %s", ids, cli->error.text);
        return EXIT_REFUSED;
    }
    json_print(runs_json(cli->pool, &runs, /* with_tails = */ true));
    return 0;
}

static int retry(struct cli *cli)
{
    struct call call = {0};
    struct reply reply;

    for (int option; (option = cli_option(cli)) >= 0;) {
        call.failed |= option == OPTION_FAILED;
        call.within = option == 'j' ? id_argument(cli, optarg) : call.within;
    }
    call.id = ids_of_arguments(cli);
    if (!call.id && !call.failed)
        cli_usage(cli, "give the ids of runs, or --failed");
    if (runs_call_until_certain(cli, "Retry", &call, &reply) < 0)
        return cli_fail(cli);
    if (!cli->json)
        ids_print(cli->pool, reply.id);
    int status = cli->json ? print_json(cli, reply.id) : 0;
    EACH_STRING (problem, reply.problems)
        cli_say("%s", *problem);
    if (!reply.id && !reply.problems.n)
        cli_say("%s", call.failed ? "no run has failed that is yet to be retried"
                                  : "none of these runs has ended");
    return reply.problems.n || (!reply.id && !call.failed) ? EXIT_REFUSED : status;
}

const struct command retry_command = {
    .name = "retry",
    .summary = "submit runs again, as they were",
    .help =
        "Usage: gres retry [-j ID] ID...\n"
        "       gres retry [-j ID] --failed [ID...]\n\n"
        "Submits runs of yours again that have ended, with their directory, environment and\n"
        "request, and prints the new ids. A run that waited for another waits for its retry.\n\n"
        "  --failed       those that went wrong and were not retried; without ID, of 7 days\n"
        "  -j, --job=ID   in this reservation of yours\n"
        "  --json         print a list of the new runs, as gres show does\n\n"
        "Example:\n  gres retry --failed L5-L14\n",
    .letters = "j:",
    .options = (const struct option[]){{"failed", no_argument, NULL, OPTION_FAILED},
                                       {"job", required_argument, NULL, 'j'},
                                       {0}},
    .reports = true,
    .run = retry,
};
