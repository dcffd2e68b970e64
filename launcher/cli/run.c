/* gres run and gres shell: have gresd move this process into a scope, then become the command. */
#include <stdlib.h>

#include "launcher/cli/become.h"
#include "launcher/cli/launch.h"
#include "launcher/cli/request.h"
#include "launcher/cli/sentinel.h"
#include "launcher/cli/step.h"
#include "launcher/state/history.h"
#include "pam_gres/confine/limits.h"
#include "pam_gres/confine/verify.h"

/* Returns 1 if this process stays in its job, with the variables and the CPUs that it asked for. */
static int narrow_in_job(struct cli *cli, const struct node *node, struct call call)
{
    struct reply reply;
    const struct scheduler *scheduler = scheduler_of(node->source);

    /* -j asks for the whole job, which a step that has only a part of it cannot give. */
    if (call.id && scheduler->step_gpus && scheduler->step_gpus(&(struct idset){0}))
        return 0;
    (void)step_describe(cli->pool, node, &call);
    int r = cli_call(cli, "Narrow", &call, &reply, NULL);
    if (r < 0 || !reply.id)
        return r;
    export_variables(cli->pool, &reply.variables);
    if (!idset_empty(&reply.cpus) && process_pin(&reply.cpus) < 0)
        return fail_errno(&cli->error, "cannot move to CPUs %s",
                          idset_format(cli->pool, &reply.cpus));
    return 1;
}

/* The fence may move between the record and the trial, so only the last failure counts. */
static int read_fence_back(struct cli *cli)
{
    struct store store = {cli->pool, STATE_DIRECTORY};
    struct holdings holdings;
    struct node node;
    int r = -EAGAIN;

    for (int attempt = 0; r < 0 && attempt < 5; attempt++) {
        r = store_load_node(&store, &node, &cli->error);
        if (r >= 0)
            r = store_load_holdings(&store, getuid(), &holdings, &cli->error);
        if (r >= 0)
            r = verify_only(cli->pool, &node, &holdings.fence.files, &cli->error);
    }
    return r;
}

static int enter_fence(struct cli *cli, const struct call *asked)
{
    AUTO_FD int sentinel = -1;
    struct call call = {0};
    struct reply reply;

    if (request_asks(&asked->request) || asked->id || asked->request.time || asked->request.signal)
        cli_usage(cli, "--fence goes with no REQUEST and no -j");
    int r = sentinel_start(cli, &call, &sentinel);
    if (r >= 0)
        r = cli_call(cli, "EnterFence", &call, &reply, NULL);
    if (r < 0)
        return r;
    sentinel_hand_over(cli, sentinel);
    export_variables(cli->pool, &reply.variables);
    return reply.id ? read_fence_back(cli) : 0;
}

static int confine(struct cli *cli, struct order *order, char *const *command)
{
    struct call *call = &order->call;
    bool asks = request_asks(&call->request), plain = !asks && !call->id;
    AUTO_FD int sentinel = -1;
    struct view view;
    struct reply reply;

    int r = cli_load_node(cli, &view);
    if (r < 0)
        return r;
    if (step_is_confined(cli->pool, &view.node))
        r = plain ? 1 : narrow_in_job(cli, &view.node, *call);
    if (r != 0)
        return r;
    if (step_describe(cli->pool, &view.node, call)) {
        cli->bus = sd_bus_close_unref(cli->bus);
        r = step_leave_parent(&cli->error);
    } else {
        r = sentinel_start(cli, call, &sentinel);
    }

    call->kind = GRANT_RUN;
    bool is_new = asks && !call->id && has_leases(view.node.source);
    call->command = is_new ? command_text(cli->pool, command, LISTED_LIMIT) : NULL;
    if (r >= 0 && is_new)
        r = order_check_command(cli, command);
    if (r >= 0)
        r = is_new ? order_lease(cli, order, &reply) : cli_call(cli, "Enter", call, &reply, NULL);
    if (r < 0)
        return r;
    sentinel_hand_over(cli, sentinel);
    r = read_back(cli);
    if (r >= 0)
        export_variables(cli->pool, &reply.variables);
    return r;
}

static int launch(struct cli *cli, struct order *order, char *const *command)
{
    int r = order->only_fence ? enter_fence(cli, &order->call) : confine(cli, order, command);

    return r < 0 ? cli_fail(cli) : become_command(cli, command);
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
    order.call.shell = true;
    if ((!path || !*path) && account_by_uid(cli->pool, getuid(), &account, &cli->error) >= 0)
        path = account.shell;
    return launch(cli, &order,
                  (char *[]){pool_strdup(cli->pool, path && *path ? path : "/bin/sh"), NULL});
}

#define LAUNCH_HELP \
    "Without a scheduler, a REQUEST waits its turn for a lease that ends with the command.\n" \
    "Under a scheduler it picks from within your job. With neither REQUEST nor -j, you\n" \
    "get the job or lease that you are in, else the one that a login would get.\n\n" \
    "  -j, --job=ID[,ID...]              in these jobs or leases of yours\n" \
    "  --fence                           with your reservations or jobs, now or " \
    "later\n\n" REQUEST_HELP IMMEDIATE_HELP SIGNAL_HELP \
    "\nThe exit status is the command's; 125 if gres fails, 126 or 127 if it cannot be run.\n\n"

const struct command run_command = {
    .name = "run",
    .summary = "run a command on the GPUs and cores that you ask for",
    .help = "Usage: gres run [REQUEST | -j ID | --fence] [--] COMMAND...\n\n" LAUNCH_HELP
            "Example:\n  gres run -G a100:2 -t 4h -- python train.py\n",
    .letters = "j:I::" REQUEST_LETTERS,
    .options = run_options,
    .launches = true,
    .run = run,
};

const struct command shell_command = {
    .name = "shell",
    .summary = "the same, with your shell",
    .help = "Usage: gres shell [REQUEST | -j ID | --fence]\n\n" LAUNCH_HELP
            "Examples:\n  gres shell -G1\n  srun --gres=gpu:1 --pty gres shell\n",
    .letters = "j:I::" REQUEST_LETTERS,
    .options = run_options,
    .launches = true,
    .run = shell,
};
