/* gres submit */
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include "launcher/cli/launch.h"
#include "launcher/cli/request.h"

static const char *default_log(struct cli *cli)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    const struct passwd *account = home && *home == '/' ? NULL : getpwuid(getuid());

    home = account ? account->pw_dir : home;
    if (!state || *state != '/')
        state = pool_printf(cli->pool, "%s/.local/state", or_else(home, ""));

    /* With the host's name, as several servers may share a home. */
    char *path = pool_printf(cli->pool, "%s/gres/%s-%%j.log", state, short_hostname(cli->pool));
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, 0700);
    }
    return path;
}

/* Now, and not in the night when the run starts. */
static int check_log(struct cli *cli, const char *path)
{
    const char *directory = dirname(pool_strdup(cli->pool, path));
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return fail(&cli->error, EISDIR, "%s is a directory; give -o a file, such as logs/%%j.log",
                    path);
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
        return fail(&cli->error, ELOOP, "cannot write the log %s: it is a symbolic link", path);
    if (access(path, W_OK) < 0 && (errno != ENOENT || access(directory, W_OK | X_OK) < 0))
        return fail_errno(&cli->error, "cannot write the log %s", path);
    return 0;
}

/* Once a call may have arrived, only gresd can tell whether there is a run. Its token finds that.
 */
static int call_until_certain(struct cli *cli, struct call *call, struct reply *ret)
{
    if (getentropy(&call->token, sizeof(call->token)) < 0)
        return fail_errno(&cli->error, "cannot name the request");
    call->token = (call->token & INT64_MAX) | 1;
    for (int tries = 0;; tries++) {
        int r = cli_call(cli, "Submit", call, ret, NULL);
        bool is_certain = r == -EREMOTEIO
                              ? !ends_with(cli->error.text, RETRY_ADVICE)
                              : r >= 0 || (!call->repeated && !call_may_have_arrived(r));
        if (is_certain)
            return r;
        if (tries == 4)
            cli_say("waiting to hear whether the run was accepted: %s", cli->error.text);
        call->repeated = true;
        (void)usleep(USEC_PER_SEC / 2);
    }
}

static int submit(struct cli *cli)
{
    struct order order = order_parse(cli);
    char *directory = getcwd(NULL, 0);
    struct launch launch = {
        pool_strdup(cli->pool, or_else(directory, "")), umask(0077),
        .command = {(const char **)cli->argv + optind, (size_t)(cli->argc - optind)},
        .traits = traits_of_self()};
    struct reply reply;

    free(directory);
    if (!launch.command.n)
        cli_usage(cli, "the command is missing");
    if (!request_asks(&order.call.request))
        cli_usage(cli, "say what the run needs, as in gres submit -G1 COMMAND");
    if (order_check_command(cli, cli->argv + optind) < 0)
        return cli_fail(cli);
    if (*launch.directory != '/') {
        cli_say("the current directory is gone");
        return EXIT_LAUNCHER;
    }
    for (char **variable = environ; *variable; variable++)
        strv_add(cli->pool, &launch.environment, *variable);

    order.call.attachment = launch_format(cli->pool, &launch);
    order.call.log = !order.output ? default_log(cli)
                     : *order.output == '/'
                         ? order.output
                         : pool_printf(cli->pool, "%s/%s", launch.directory, order.output);
    order.call.site =
        hash_text(hash_text(0, launch.directory), dirname(pool_strdup(cli->pool, order.call.log)));
    if (check_log(cli, order.call.log) < 0 || call_until_certain(cli, &order.call, &reply) < 0)
        return cli_fail(cli);
    puts(or_else(reply.id, ""));
    if (isatty(STDERR_FILENO) && isatty(STDOUT_FILENO))
        cli_say("gres logs -f %s follows it, gres release %s cancels it", reply.id, reply.id);
    return 0;
}

const struct command submit_command = {
    .name = "submit",
    .summary = "queue a command and leave; it runs when its turn comes",
    .help =
        "Usage: gres submit REQUEST [-o FILE] [--] COMMAND...\n\n"
        "Prints the run's id at once. The command starts when it gets its lease, in this\n"
        "directory and environment, whether or not you are logged in. The lease ends with it.\n\n"
        "  -o, --output=FILE                 append its output here; %j is the id\n"
        "                                    (default: in ~/.local/state/gres)\n\n" REQUEST_HELP
            SIGNAL_HELP "\nExample:\n  gres submit -G1 -t 8h --signal=USR1@5m -- python train.py\n",
    .letters = "o:" REQUEST_LETTERS,
    .options = submit_options,
    .launches = true,
    .run = submit,
};
