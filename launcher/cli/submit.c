/* gres submit */
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include "launcher/cli/maintenance.h"
#include "launcher/cli/program_check.h"
#include "launcher/cli/request.h"
#include "launcher/cli/runs.h"
#include "launcher/cli/tasks.h"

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

/* Each index can have a directory of its own. */
static int check_logs(struct cli *cli, const char *pattern, const struct tasks *tasks)
{
    struct run run = {.ticket = {.id = "%j", .array = tasks->n ? "" : NULL}, .log = pattern};
    size_t count =
        tasks->n && strstr(dirname(pool_strdup(cli->pool, pattern)), "%a") ? tasks->n : 1;
    int r = 0;

    for (size_t i = 0; r >= 0 && i < count; i++) {
        run.index = tasks->n ? tasks->at[i].index : 0;
        r = check_log(cli, run_log(cli->pool, &run));
    }
    return r;
}

static int read_tasks(struct cli *cli, const struct order *order, struct submission *submission)
{
    bool has_command = optind < cli->argc;

    if (has_command == (order->file != NULL))
        cli_usage(cli, has_command ? "give a command or --file, and not both"
                                   : "the command is missing");
    if (order->array && tasks_of_array(cli->pool, order->array, &submission->tasks,
                                       &submission->most_at_once, &cli->error) < 0)
        cli_usage(cli, "--array: %s", cli->error.text);
    if (order->file && submission->tasks.n)
        cli_usage(cli, "beside --file, --array only limits the runs at once, as in --array=%%2");
    if (order->array && !order->file && !submission->tasks.n)
        cli_usage(cli, "--array: the indexes are missing, as in 0-9%%2");
    if (order->file)
        return tasks_of_file(cli->pool, order->file, &submission->tasks, &cli->error);

    submission->command = command_text(cli->pool, cli->argv + optind, COMMAND_LIMIT);
    int r = order_check_command(cli, cli->argv + optind);
    return r < 0 ? r : program_check(cli, cli->argv[optind], order->after || order->after_any);
}

static int describe_launch(struct cli *cli, const struct order *order,
                           struct submission *submission)
{
    char *directory = getcwd(NULL, 0);
    struct launch launch = {
        .directory = pool_strdup(cli->pool, or_else(directory, "")),
        .umask = umask(0077),
        .command = {(const char **)cli->argv + optind, (size_t)(cli->argc - optind)},
        .shell = shell_for_lines(getenv("SHELL")),
        .notify = order->notify,
        .traits = traits_of_self()};

    free(directory);
    for (char **variable = environ; *variable; variable++)
        strv_add(cli->pool, &launch.environment, *variable);
    submission->directory = launch.directory;
    submission->launch = launch_format(cli->pool, &launch);
    return *launch.directory == '/' ? 0
                                    : fail(&cli->error, ENOENT, "the current directory is gone");
}

static int submit(struct cli *cli)
{
    struct order order = order_parse(cli);
    struct submission submission = {
        .after = order.after, .after_any = order.after_any, .notifies = order.notify};
    struct call *call = &order.call;
    struct reply reply;

    call->within = call->id;
    call->id = NULL;
    if ((optind < cli->argc || order.file) && !request_asks(&call->request) && !call->within)
        cli_usage(cli, "say what the run needs, as in gres submit -G1 COMMAND");
    if (read_tasks(cli, &order, &submission) < 0 || describe_launch(cli, &order, &submission) < 0)
        return cli_fail(cli);

    call->attachment = submission_format(cli->pool, &submission);
    call->log = !order.output ? default_log(cli)
                : *order.output == '/'
                    ? order.output
                    : pool_printf(cli->pool, "%s/%s", submission.directory, order.output);
    call->site =
        hash_text(hash_text(0, submission.directory), dirname(pool_strdup(cli->pool, call->log)));
    if (check_logs(cli, call->log, &submission.tasks) < 0 ||
        runs_call_until_certain(cli, "Submit", call, &reply) < 0)
        return cli_fail(cli);
    ids_print(cli->pool, reply.id);
    if (reply.notice)
        cli_say("%s will wait, as %s", reply.id, reply.notice);
    else
        maintenance_remind(cli);
    if (isatty(STDERR_FILENO) && isatty(STDOUT_FILENO))
        cli_say(submission.tasks.n > 1 ? "gres show %s lists them, gres release %s cancels them"
                                       : "gres logs -f %s follows it, gres release %s cancels it",
                reply.id, reply.id);
    return 0;
}

const struct command submit_command = {
    .name = "submit",
    .summary = "queue a command, or a sweep of them, and leave",
    .help =
        "Usage: gres submit REQUEST [OPTIONS] [--] COMMAND...\n"
        "       gres submit REQUEST [OPTIONS] --file=FILE\n\n"
        "Prints each run's id at once. The command starts when it gets its lease, in this\n"
        "directory and environment, whether or not you are logged in. The lease ends with it.\n"
        "The range of an array's ids, such as L5-L14, is its name.\n\n"
        "  -o, --output=FILE                 append its output here; %j is the id, %a the index\n"
        "                                    (default: in ~/.local/state/gres)\n"
        "  -a, --array=0-9[%N]               a run for each GRES_ARRAY_INDEX; at most N at once\n"
        "  --file=FILE                       a run for each line, by the shell; - is stdin\n"
        "  --after=ID[,ID...]                once these have succeeded; else it is cancelled\n"
        "  --after-any=ID[,ID...]            once these have ended\n"
        "  -j, --job=ID                      in turn in your reservation; REQUEST is optional\n"
        "  --yield                           use idle GPUs, even past your quota; give way to "
        "other\n"
        "                                    work, and start again with GRES_RESTARTS counted up\n"
        "  --notify=COMMAND                  shell text to run after its end, with GRES_ID,\n"
        "                                    GRES_STATUS, GRES_REASON and GRES_LOG\n\n" REQUEST_HELP
            SIGNAL_HELP "\nExamples:\n  gres submit -G1 -t 8h --signal=USR1@5m -- python train.py\n"
        "  gres submit -G1 --array=0-9%2 -o logs/%a.log -- ./seed.sh\n",
    .letters = "o:a:j:" REQUEST_LETTERS,
    .options = submit_options,
    .launches = true,
    .run = submit,
};
