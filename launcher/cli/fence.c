/* gres fence */
#include <stdio.h>

#include "launcher/cli/cli.h"
#include "launcher/state/kept_fences.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/unit.h"
#include "pam_gres/policy/account.h"

/* Docker starts whatever happens here, so a slice that has no fence gets one without any GRES. */
static void shut_unfenced(struct cli *cli)
{
    struct limits shut = {
        .devices = split(
            cli->pool,
            "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/ptmx char-pts",
            " ")};
    AUTO_BUS sd_bus *bus = NULL;
    struct all_records users = {0};
    struct holdings holdings;
    struct view view;

    view_load(cli->pool, &view);
    if (view.policy.everyone.of[SET_MODE].value != MODE_AUDIT)
        (void)kept_fences_add(&view, &users);
    EACH (user, users.users, users.n_users) {
        const char *slice = unit_slice_name(cli->pool, user->uid);
        if ((store_load_holdings(&view.store, user->uid, &holdings, &cli->error) >= 0 &&
             holdings.had_fence) ||
            user_is_exempt(&view, user->uid))
            continue;
        /* The record matches no node, so gresd replaces or lifts this fence when it can. */
        if (bus_connect_systemd(&bus, &cli->error) < 0 ||
            unit_set_limits(bus, slice, &shut, LIMIT_DEVICES, &cli->error) < 0 ||
            directory_make(STATE_DIRECTORY, &cli->error) < 0 ||
            directory_make(STATE_DIRECTORY "/users", &cli->error) < 0 ||
            store_save_fence(&view.store, user->uid, &(struct fence){0}, &cli->error) < 0)
            cli_say("%s", cli->error.text);
        else
            cli_say("%s has no GRES until gresd has set its fence", slice);
    }
}

static int fence_kept(struct cli *cli)
{
    struct reply reply = {0};

    if (cli_call(cli, "FenceKept", &(struct call){0}, &reply, NULL) < 0)
        strv_add(cli->pool, &reply.problems, cli->error.text);
    EACH_STRING (problem, reply.problems)
        cli_say("%s", *problem);
    if (reply.problems.n)
        shut_unfenced(cli);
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
    puts(or_else(reply.id, unit_slice_name(cli->pool, account.uid)));
    return 0;
}

const struct command fence_command = {
    .name = "fence",
    .summary = "set a user's fence now, for a daemon that starts the user's work (root)",
    .help = "Usage: gres fence USER\n"
            "       gres fence --docker\n\n"
            "Prints the name of a slice. Whatever starts in it within two minutes has only the\n"
            "GPUs of that user's reservations or jobs, and the user's cores and memory.\n\n"
            "  --docker   set the fence of each user who has made a Docker container\n\n"
            "Example:\n  systemd-run --uid=alice --slice=\"$(gres fence alice)\" jupyter lab\n",
    .options = (const struct option[]){{"docker", no_argument, NULL, OPTION_FIRST}, {0}},
    .run = fence,
};
