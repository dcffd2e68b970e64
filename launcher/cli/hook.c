/* gres hook: reads what the scheduler hands its prolog or epilog, for the scripts in /etc/gres. */
#include <stdlib.h>

#include "launcher/broker/hook_input.h"
#include "launcher/broker/log.h"
#include "launcher/cli/cli.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"

/* The one failure that the scripts pass on: an unkillable holder, or an impossible request. */
#define EXIT_FOR_GOOD 3

static int conclude(struct broker *broker, const char *id, int result, int for_good)
{
    if (result >= 0)
        return 0;
    log_problem("the hook for job %s: %s", or_else(id, "?"), broker->error.text);
    if (broker->node.audit)
        return 0;
    cli_say("%s", broker->error.text);
    return result == for_good ? EXIT_FOR_GOOD : EXIT_REFUSED;
}

static int slurm_hook(struct cli *cli, struct broker *broker)
{
    enum slurm_phase phase = slurm_hook_phase(cli->argv[optind + 1]);
    struct hooked_job job = {0};
    struct idset gpus;

    if (phase == SLURM_NO_PHASE)
        cli_usage(cli, "this is for slurmd's Prolog= and Epilog=");
    int r = phase == SLURM_PROLOG ? broker_open(cli->pool, broker)
                                  : broker_open_to_end(cli->pool, broker);
    if (r >= 0 && slurm_hook_is_for_another_node(broker))
        return 0;
    if (r >= 0)
        r = slurm_hook_read_job(broker, &job, &gpus);
    if (r >= 0 && phase == SLURM_EPILOG)
        r = job_ends(broker, &job, "the job is over");
    else if (r >= 0 && broker->node.source == SOURCE_SLURM)
        r = slurm_job_starts(broker, &job, &gpus);
    return conclude(broker, getenv("SLURM_JOB_ID"), r, -EBUSY);
}

static bool runs_a_prologue(struct pool *pool, pid_t pid)
{
    struct error ignored;
    struct file words;

    if (file_read(pool, pool_printf(pool, "/proc/%d/cmdline", pid), &words, &ignored) < 0)
        return false;
    /* The script is the first word, or follows its interpreter and that one's option. */
    const char *word = words.data;
    for (int i = 0; i < 3 && word < words.data + words.size; i++, word += strlen(word) + 1)
        if (ends_with(word, "/mom_priv/prologue"))
            return true;
    return false;
}

/*
 * pbs_mom forks the job's starter, which runs the prologue in a session of its own and then becomes
 * the job. On a sister node the daemon runs it itself, and no process of the job exists yet.
 */
static pid_t torque_starter(struct pool *pool)
{
    int64_t pid = getppid();
    struct process process;

    (void)parse_number(getenv("GRES_HOOK_CALLER"), INT32_MAX, &pid);
    /* A site's own prologue may have called ours. */
    if (runs_a_prologue(pool, getsid(0)) && process_read(getsid(0), &process))
        pid = process.parent;
    if (!streq(or_else(getenv("PBS_NODENUM"), "0"), "0") || pid == 1 ||
        !process_read((pid_t)pid, &process))
        return 0;
    return process.parent == 1 && streq(process.name, "pbs_mom") ? 0 : (pid_t)pid;
}

static int torque_hook(struct cli *cli, struct broker *broker, bool starts)
{
    struct account account = {0};

    cli_expect_arguments(cli, 3, INT32_MAX);
    struct hooked_job job = {.id = cli->argv[optind + 1], .user = cli->argv[optind + 2]};
    int r = starts ? broker_open(cli->pool, broker) : broker_open_to_end(cli->pool, broker);
    if (r >= 0 && starts && broker->node.source != SOURCE_TORQUE)
        return 0;
    if (r >= 0 && !grant_id_valid(job.id))
        r = fail(&broker->error, EINVAL, "'%.60s' is not the id of a job", job.id);
    if (r >= 0)
        r = account_by_name(cli->pool, job.user, &account, &broker->error);
    job.uid = account.uid;
    if (r >= 0)
        r = starts ? torque_job_starts(broker, &job, torque_starter(cli->pool))
                   : job_ends(broker, &job, "the job is over");
    return conclude(broker, job.id, r, starts ? -ENODEV : -EBUSY);
}

static int run(struct cli *cli)
{
    AUTO_BROKER struct broker broker = {0};

    /* Not getopt: Torque passes on a job's name, which can start with a dash. */
    if (cli->argc > 1 && cli->argv[1][0] == '-')
        (void)cli_option(cli);
    cli_expect_arguments(cli, 1, INT32_MAX);

    const char *name = cli->argv[optind];
    bool prologue = streq(name, "torque-prologue");
    if (!prologue && !streq(name, "torque-epilogue") && !streq(name, "slurm"))
        cli_usage(cli, "'%.60s' is not a hook", name);
    if (geteuid() != 0) {
        cli_say("only root, which the scheduler's hooks run as, may run gres hook");
        return EXIT_REFUSED;
    }
    hook_limit_time();
    return streq(name, "slurm") ? slurm_hook(cli, &broker) : torque_hook(cli, &broker, prologue);
}

const struct command hook_command = {
    .name = "hook",
    .summary = "tell gres that a job starts or ends (for the scheduler)",
    .help =
        "Usage: gres hook slurm [prolog | epilog]\n"
        "       gres hook torque-prologue JOB USER ...\n"
        "       gres hook torque-epilogue JOB USER ...\n\n"
        "Name the scripts in /etc/gres in the scheduler's configuration, not this command: they\n"
        "keep a fault of gres from draining the node. It gives up after 100 seconds.\n\n"
        "The exit status is 3 if a holder of a device outlives SIGKILL, or if a Torque job can\n"
        "never run here.\n\n"
        "Example, in slurm.conf:\n  Prolog=/etc/gres/slurm-hook\n  Epilog=/etc/gres/slurm-hook\n",
    .run = run,
};
