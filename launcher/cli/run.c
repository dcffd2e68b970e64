/* gres run and gres shell: have gresd move this process into a scope, then become the command. */
#include <stdlib.h>
#include <sys/capability.h>

#include "launcher/cli/request.h"
#include "launcher/cli/step.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

enum { EXIT_CANNOT_EXECUTE = 126, EXIT_NOT_FOUND = 127 };

/* gresd has checked from outside that a filter is there; only we can feel what it denies. */
static int read_back(struct cli *cli)
{
    struct store store = {cli->pool, STATE_DIRECTORY};
    const char *cgroup = cgroup_of_process(cli->pool, getpid());
    const char *unit = cgroup_unit_in_slice(cli->pool, cgroup, getuid());
    struct scope scope;
    struct node node;

    int r = store_load_node(&store, &node, &cli->error);
    if (r < 0 || node.audit)
        return r;
    if (!unit)
        return fail(&cli->error, ESRCH, "gresd did not move this process into your slice");
    r = store_load_scope(&store, getuid(), unit, &scope, &cli->error);
    if (r >= 0)
        r = verify_only(cli->pool, &node, &scope.files, &cli->error);
    return r < 0 ? r : verify_reachable(&scope.files, &cli->error);
}

static void export_variables(struct pool *pool, const struct strv *variables)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");

    EACH_STRING (entry, *variables) {
        if (strchr(*entry, '='))
            (void)putenv(pool_strdup(pool, *entry));
        else
            (void)unsetenv(*entry);
    }
    /* srun copies it from another host, where it existed. */
    if (runtime && access(runtime, F_OK) < 0)
        (void)unsetenv("XDG_RUNTIME_DIR");
}

static int confine(struct cli *cli, struct order *order)
{
    struct call *call = &order->call;
    bool asks = request_asks(&call->request), plain = !asks && !call->id;
    struct broker view;
    struct reply reply;

    int r = cli_load_node(cli, &view);
    if (r < 0)
        return r;
    if (plain && step_is_confined(cli->pool, &view.node))
        return 0;
    if (step_describe(cli->pool, &view.node, call)) {
        cli->bus = sd_bus_close_unref(cli->bus);
        r = step_leave_parent(&cli->error);
    }

    call->kind = GRANT_RUN;
    if (r >= 0 && asks && !call->id && view.node.source == SOURCE_LOCAL)
        r = order_lease(cli, order, &reply);
    else if (r >= 0)
        r = cli_call(cli, "Enter", call, &reply, NULL);
    if (r >= 0)
        r = read_back(cli);
    if (r >= 0)
        export_variables(cli->pool, &reply.variables);
    return r;
}

/* Emptying the inheritable set empties the ambient set with it. */
static int drop_inherited_capabilities(struct error *error)
{
    cap_t own = cap_get_proc();
    int r = !own || cap_clear_flag(own, CAP_INHERITABLE) < 0 || cap_set_proc(own) < 0
                ? fail_errno(error, "cannot clear the inheritable capabilities")
                : 0;

    (void)cap_free(own);
    return r;
}

static int launch(struct cli *cli, struct order *order, char *const *command)
{
    if (confine(cli, order) < 0 || drop_inherited_capabilities(&cli->error) < 0)
        return cli_fail(cli);
    execvp(command[0], command);

    int code = errno;
    cli_say("cannot run %.200s: %s", command[0], strerror(code));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static int run(struct cli *cli)
{
    struct order order = order_parse(cli);

    if (optind == cli->argc)
        cli_usage(cli, "the command is missing");
    return launch(cli, &order, cli->argv + optind);
}

static int shell(struct cli *cli)
{
    struct order order = order_parse(cli);
    const char *path = getenv("SHELL");
    struct account account;

    cli_expect_arguments(cli, 0, 0);
    if ((!path || !*path) && account_by_uid(cli->pool, getuid(), &account, &cli->error) >= 0)
        path = account.shell;
    return launch(cli, &order,
                  (char *[]){pool_strdup(cli->pool, path && *path ? path : "/bin/sh"), NULL});
}

#define LAUNCH_HELP \
    "Without a scheduler, a REQUEST waits its turn for a lease that ends with the command.\n" \
    "Under Slurm or Torque it picks from within your job. With neither REQUEST nor -j, you\n" \
    "get the job or lease that you are in, else the one that a login would get.\n\n" \
    "  -j, --job=ID                      in this job or reservation of yours\n\n" REQUEST_HELP \
    "\nThe exit status is the command's; 125 if gres fails, 126 or 127 if it cannot be run.\n\n"

const struct command run_command = {
    .name = "run",
    .summary = "run a command on the GPUs and cores that you ask for",
    .help = "Usage: gres run [REQUEST | -j ID] [--] COMMAND...\n\n" LAUNCH_HELP
            "Example:\n  gres run -G a100:2 -t 4h -- python train.py\n",
    .letters = "j:" REQUEST_LETTERS,
    .options = request_options,
    .launches = true,
    .run = run,
};

const struct command shell_command = {
    .name = "shell",
    .summary = "the same, with your shell",
    .help = "Usage: gres shell [REQUEST | -j ID]\n\n" LAUNCH_HELP
            "Examples:\n  gres shell -G1\n  srun --gres=gpu:1 --pty gres shell\n",
    .letters = "j:" REQUEST_LETTERS,
    .options = request_options,
    .launches = true,
    .run = shell,
};
