/* gres reserve, extend, release, use and env: one call to gresd each. */
#include <stdio.h>
#include <stdlib.h>

#include "launcher/cli/defaults.h"
#include "launcher/cli/request.h"
#include "launcher/cli/runs.h"
#include "launcher/cli/time_limit.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/moment.h"

static int book(struct cli *cli, struct order *order)
{
    struct reply reply;

    if (order->call.immediate || order->patience)
        cli_usage(cli, "a booking never waits; leave out -I");
    if (order->call.user && geteuid() != 0) {
        cli_say("only root can give --user");
        return EXIT_REFUSED;
    }
    if (runs_call_until_certain(cli, "Book", &order->call, &reply) < 0)
        return cli_fail(cli);
    puts(reply.id);
    if (isatty(STDERR_FILENO))
        cli_say("booked for %s; gres calendar shows it, gres release %s cancels it",
                moment_format_as(cli->pool, "%a %Y-%m-%d %H:%M %Z", order->call.begin), reply.id);
    return 0;
}

static int reserve(struct cli *cli)
{
    struct order order = order_parse(cli);
    struct store store = {cli->pool, STATE_DIRECTORY};
    struct reply reply;
    struct grant lease;

    cli_expect_arguments(cli, 0, 0);
    if (!request_asks(&order.call.request))
        cli_usage(cli, "say what to reserve, as in gres reserve -G1");
    if (order.call.begin)
        return book(cli, &order);
    if (order.call.user)
        cli_usage(cli, "--user is for a booking; add --begin, as in --begin=now");
    order.call.kind = GRANT_RESERVATION;
    if (order_lease(cli, &order, &reply) < 0 ||
        store_load_grant(&store, getuid(), reply.id, &lease, &cli->error) < 0)
        return cli_fail(cli);

    puts(lease.id);
    if (isatty(STDERR_FILENO))
        cli_say("%s; gres shell enters it, gres release %s ends it",
                grant_describe(cli->pool, &lease, time(NULL)), lease.id);
    if (isatty(STDERR_FILENO) && getenv("GRES_GRANT"))
        cli_say("this shell has the variables of %.60s; eval \"$(gres env)\" renews them",
                getenv("GRES_GRANT"));
    return 0;
}

static int extend(struct cli *cli)
{
    struct reply reply;

    (void)cli_option(cli);
    cli_expect_arguments(cli, 2, 2);

    struct strv ids =
        ids_present(cli, id_argument(cli, cli->argv[optind]), /* with_waiting = */ true);
    const char *more = cli->argv[optind + 1];
    struct call call = {0};
    int status = 0;
    if (time_limit_parse(cli->pool, more + (*more == '+'), &call.request.time, &cli->error) < 0)
        cli_usage(cli, "%s", cli->error.text);
    EACH_STRING (id, ids) {
        call.id = *id;
        int r = cli_call(cli, "Extend", &call, &reply, NULL);
        if (r >= 0)
            puts(or_else(reply.notice, ""));
        else
            status = cli_fail(cli);
        if (r < 0 && r != -EREMOTEIO)
            break;
    }
    return status;
}

enum { OPTION_REASON = OPTION_FIRST, OPTION_WAITING };

static int release(struct cli *cli)
{
    struct call call = {0};
    struct reply reply;

    for (int option; (option = cli_option(cli)) >= 0;) {
        if ((option == 'u' || option == OPTION_REASON) && !*optarg)
            cli_usage(cli, "an option has an empty value");
        call.all |= option == 'a' || option == 'u';
        call.waiting |= option == OPTION_WAITING;
        call.user = option == 'u' ? optarg : call.user;
        call.request.note = option == OPTION_REASON ? optarg : call.request.note;
    }
    call.id = ids_of_arguments(cli);
    if (call.all && call.id)
        cli_usage(cli, "give ids, --all or --user, and not several of these");
    if (call.user && geteuid() != 0) {
        cli_say("only root can give --user; for your own leases, give --all");
        return EXIT_REFUSED;
    }
    if (call.user && !call.request.note)
        cli_usage(cli, "--user needs a --reason, which that user is told");
    call.all |= call.waiting && !call.id;
    if (cli_call(cli, "Release", &call, &reply, NULL) < 0)
        return cli_fail(cli);

    struct strv ids = split(cli->pool, reply.id, ",");
    EACH_STRING (id, ids)
        printf("released %s\n", *id);
    if (!ids.n || reply.notice)
        cli_say("%s", or_else(reply.notice, "there was nothing to release"));
    EACH_STRING (problem, reply.problems)
        cli_say("%s", *problem);
    return reply.problems.n ? EXIT_REFUSED : 0;
}

/* Names and values are ours, and have no quote. */
static int env(struct cli *cli)
{
    struct call call = {0};
    struct reply reply;

    while (cli_option(cli) == 'j')
        call.id = job_argument(cli, optarg);
    cli_expect_arguments(cli, 0, 0);
    if (cli_call(cli, "Environment", &call, &reply, NULL) < 0)
        return cli_fail(cli);
    struct strv all = variables_with_defaults(cli->pool, &reply.variables);
    EACH_STRING (entry, all) {
        int length = (int)strcspn(*entry, "=");
        if ((*entry)[length] && (*entry)[length + 1])
            printf("export %.*s='%s';\n", length, *entry, *entry + length + 1);
        else
            printf("unset %.*s;\n", length, *entry);
    }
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
    .summary = "hold GPUs for all your shells, now or at a time that you book",
    .help =
        "Usage: gres reserve REQUEST [--begin=TIME [--user=USER]]\n\n"
        "Waits its turn, then prints the id of a lease that outlives this command. Your logins\n"
        "get it, open ones too. With --begin it prints the id of a booking at once, which\n"
        "becomes such a lease at that time. A booking that is idle for its first hour ends.\n\n"
        "  --begin=TIME                      '2025-03-01 14:30', 'tomorrow 09:00', 'fri 14:00', "
        "+2h\n"
        "  -u, --user=USER                   for root: book for that user\n\n" REQUEST_HELP
            IMMEDIATE_HELP "\nExamples:\n  gres reserve -G1 -t 8h --note='thesis runs'\n"
        "  gres reserve -G2 -t 4h --begin='fri 14:00' --note=demo\n",
    .letters = "I::u:" REQUEST_LETTERS,
    .options = reserve_options,
    .run = reserve,
};

const struct command extend_command = {
    .name = "extend",
    .summary = "add time to a lease",
    .help =
        "Usage: gres extend ID TIME\n\n"
        "Adds TIME to the limit of a lease, a booking, or a request that waits. MaxTime= in the\n"
        "policy caps the total, and so do others' bookings. ID may be a range, such as L5-L9.\n\n"
        "Example:\n  gres extend L3 2h\n",
    .run = extend,
};

const struct command release_command = {
    .name = "release",
    .summary = "end a lease, cancel a booking, or leave the queue",
    .help = "Usage: gres release [--waiting] [ID...] [--reason=TEXT]\n"
            "       gres release --all | --user USER --reason=TEXT\n\n"
            "Ends leases, and the processes that still hold their devices. Without ID: the lease\n"
            "that you are in, else your only one. The id of a waiting request takes it out of the\n"
            "queue, and that of a booking cancels it. A range such as L5-L9 takes all of yours in\n"
            "it. root may release anyone's.\n\n"
            "  -a, --all         all of your leases, runs and waiting requests, but no booking\n"
            "  --waiting         only what has not started; without ID, all of that\n"
            "  -u, --user USER   for root: all of that user's, and the bookings\n"
            "  --reason=TEXT     what the user is told, and gres history shows\n\n"
            "Example:\n  gres release L3 L4\n",
    .letters = "au:",
    .options = (const struct option[]){{"all", no_argument, NULL, 'a'},
                                       {"waiting", no_argument, NULL, OPTION_WAITING},
                                       {"user", required_argument, NULL, 'u'},
                                       {"reason", required_argument, NULL, OPTION_REASON},
                                       {0}},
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

const struct command env_command = {
    .name = "env",
    .summary = "print the variables of your grants, for a shell that is open",
    .help = "Usage: gres env [-j ID[,ID...]]\n\n"
            "Prints lines that bring CUDA_VISIBLE_DEVICES and its like up to date: for the grants\n"
            "that this shell is confined to, or else for all of your jobs and reservations.\n\n"
            "  -j, --job=ID[,ID...]   only for these\n\n"
            "Example:\n  eval \"$(gres env)\"\n",
    .letters = "j:",
    .options = (const struct option[]){{"job", required_argument, NULL, 'j'}, {0}},
    .run = env,
};
