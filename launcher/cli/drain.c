/* gres drain and gres resume */
#include "launcher/cli/cli.h"

#include <stdio.h>

#include "launcher/state/drains.h"

static int ask(struct cli *cli, const char *method, const char *reason, const char *outcome)
{
    const char *address = cli->argv[optind], *name;
    struct reply reply;
    int index;

    if (gres_address_parse(cli->pool, address, &name, &index, &cli->error) < 0)
        cli_usage(cli, "%s", cli->error.text);
    if (cli_call(cli, method, &(struct call){.request = {.gres = address, .note = reason}}, &reply,
                 NULL) < 0)
        return cli_fail(cli);
    printf("%s %d is %s%s%s\n", name, index, outcome, reply.notice ? "; " : "",
           or_else(reply.notice, ""));
    return 0;
}

static int drain(struct cli *cli)
{
    const char *reason = "";

    while (cli_option(cli) >= 0)
        reason = optarg;
    cli_expect_arguments(cli, 1, 1);
    if (!*reason)
        cli_usage(cli, "say why with --reason; users see it in gres status");
    if (strlen(reason) > NOTE_LIMIT)
        cli_usage(cli, "the reason is over the limit of %d bytes", NOTE_LIMIT);
    return ask(cli, "Drain", reason, "drained");
}

static int resume(struct cli *cli)
{
    (void)cli_option(cli);
    cli_expect_arguments(cli, 1, 1);
    return ask(cli, "Resume", NULL, "back in service");
}

const struct command drain_command = {
    .name = "drain",
    .summary = "take a GPU out of service (root)",
    .help = "Usage: gres drain NAME:INDEX --reason=TEXT\n\n"
            "Nobody gets the GRES or can open it until gres resume, also after a reboot. The\n"
            "others keep their indexes. A lease that has it runs on; gres release ends that.\n\n"
            "  --reason=TEXT   what gres status shows\n\n"
            "Example:\n  sudo gres drain gpu:2 --reason='ECC errors'\n",
    .options = (const struct option[]){{"reason", required_argument, NULL, OPTION_FIRST}, {0}},
    .run = drain,
};

const struct command resume_command = {
    .name = "resume",
    .summary = "put a drained GPU back in service (root)",
    .help = "Usage: gres resume NAME:INDEX\n\n"
            "Ends a drain. Requests that have waited for the GRES go on.\n\n"
            "Example:\n  sudo gres resume gpu:2\n",
    .run = resume,
};
