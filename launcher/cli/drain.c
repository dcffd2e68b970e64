/* gres drain and gres resume */
#include "launcher/cli/cli.h"

#include <stdio.h>

#include "launcher/cli/maintenance.h"
#include "launcher/show/screen.h"
#include "launcher/state/drains.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/moment.h"

enum { OPTION_REASON = OPTION_FIRST, OPTION_AT, OPTION_WAIT };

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

static int ask_for_all(struct cli *cli, const char *method, struct call call, bool waits)
{
    struct reply reply;

    if (cli_call(cli, method, &call, &reply, NULL) < 0)
        return cli_fail(cli);
    puts(printable_copy(cli->pool, or_else(reply.notice, "")));
    if (reply.problems.n)
        cli_say("it cuts into %s, whose users are told: %s",
                counted(cli->pool, (int64_t)reply.problems.n, "booking"),
                strv_join(cli->pool, &reply.problems, ", "));
    (void)fflush(stdout);
    return waits && maintenance_await(cli) < 0 ? cli_fail(cli) : 0;
}

static int drain(struct cli *cli)
{
    struct call call = {.request.note = ""};
    bool waits = false;

    for (int option; (option = cli_option(cli)) >= 0;) {
        call.all |= option == 'a';
        waits |= option == OPTION_WAIT;
        call.request.note = option == OPTION_REASON ? optarg : call.request.note;
        if (option != OPTION_AT)
            continue;
        if (moment_parse(optarg, time(NULL), FUTURE, &call.begin, &cli->error) < 0)
            cli_usage(cli, "--at: %s", cli->error.text);
        if (call.begin < time(NULL) - 60)
            cli_usage(cli, "--at: '%.60s' is in the past; for two hours from now, give +2h",
                      optarg);
    }
    if (!call.all && (call.begin || waits))
        cli_usage(cli, "--at and --wait need --all");
    cli_expect_arguments(cli, !call.all, !call.all);
    if (!*call.request.note)
        cli_usage(cli, "say why with --reason; users see it in gres status");
    if (strlen(call.request.note) > NOTE_LIMIT)
        cli_usage(cli, "the reason is over the limit of %d bytes", NOTE_LIMIT);
    return call.all ? ask_for_all(cli, "Drain", call, waits)
                    : ask(cli, "Drain", call.request.note, "drained");
}

static int resume(struct cli *cli)
{
    bool all = false;

    while (cli_option(cli) >= 0)
        all = true;
    cli_expect_arguments(cli, !all, !all);
    return all ? ask_for_all(cli, "Resume", (struct call){.all = true}, /* waits = */ false)
               : ask(cli, "Resume", NULL, "back in service");
}

const struct command drain_command = {
    .name = "drain",
    .summary = "take a GPU out of service, or empty the node (root)",
    .help =
        "Usage: gres drain NAME:INDEX --reason=TEXT\n"
        "       gres drain --all [--at=TIME] [--wait] --reason=TEXT\n\n"
        "Nobody gets the GRES or can open it until gres resume, also after a reboot. The\n"
        "others keep their indexes. A lease that has it runs on; gres release ends that.\n\n"
        "  --reason=TEXT   what gres status shows\n"
        "  -a, --all       a maintenance: no lease starts that would not be over by then, none\n"
        "                  is ended, and the queue is kept; runs that yield give way\n"
        "  --at=TIME       its begin, such as 'fri 14:00' or +2h (default: now)\n"
        "  --wait          return once it has begun and the node is empty\n\n"
        "Examples:\n  sudo gres drain gpu:2 --reason='ECC errors'\n"
        "  sudo gres drain --all --at='mon 08:00' --reason='new driver'\n",
    .letters = "a",
    .options = (const struct option[]){{"reason", required_argument, NULL, OPTION_REASON},
                                       {"all", no_argument, NULL, 'a'},
                                       {"at", required_argument, NULL, OPTION_AT},
                                       {"wait", no_argument, NULL, OPTION_WAIT},
                                       {0}},
    .run = drain,
};

const struct command resume_command = {
    .name = "resume",
    .summary = "put a drained GPU, or the node, back in service (root)",
    .help = "Usage: gres resume NAME:INDEX | --all\n\n"
            "Ends a drain. Requests that have waited for the GRES go on.\n\n"
            "  -a, --all   end the maintenance; a GPU that was drained by itself stays so\n\n"
            "Example:\n  sudo gres resume gpu:2\n",
    .letters = "a",
    .options = (const struct option[]){{"all", no_argument, NULL, 'a'}, {0}},
    .run = resume,
};
