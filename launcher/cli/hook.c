/* gres hook: reads what the scheduler hands its prolog or epilog, for the scripts in /etc/gres. */
#include <signal.h>
#include <stdlib.h>

#include "launcher/broker/hooks.h"
#include "launcher/broker/log.h"
#include "launcher/cli/cli.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"

/* The one failure that the scripts pass on: an unkillable holder, or an impossible request. */
#define EXIT_FOR_GOOD 3
/* Well before pbs_mom's own limit, after which it would run the job unconfined. */
#define HOOK_SECONDS 100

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

static int read_slurm_job(struct broker *broker, struct hooked_job *job, struct idset *gpus)
{
    struct account account = {.name = getenv("SLURM_JOB_USER")};
    int64_t uid;

    if (!grant_id_valid(job->id) || !parse_number(getenv("SLURM_JOB_UID"), UINT32_MAX - 1, &uid))
        return fail(&broker->error, EINVAL,
                    "SLURM_JOB_ID or SLURM_JOB_UID is missing; slurmd sets them");
    int r = account.name ? 0 : account_by_uid(broker->pool, (uid_t)uid, &account, &broker->error);
    job->uid = (uid_t)uid;
    job->user = account.name;
    return r < 0 ? r : idset_parse(or_else(getenv("SLURM_JOB_GPUS"), ""), gpus, &broker->error);
}

static int slurm_hook(struct cli *cli, struct broker *broker)
{
    const char *phase = or_else(cli->argv[optind + 1], getenv("SLURM_SCRIPT_CONTEXT"));
    const char *node = getenv("SLURMD_NODENAME");
    bool starts = streq(phase, "prolog") || streq(phase, "prolog_slurmd");
    struct hooked_job job = {.id = getenv("SLURM_JOB_ID")};
    struct idset gpus;

    if (!starts && !streq(phase, "epilog") && !streq(phase, "epilog_slurmd"))
        cli_usage(cli, "this is for slurmd's Prolog= and Epilog=");
    int r = starts ? broker_open(cli->pool, broker) : broker_open_to_end(cli->pool, broker);
    /* One host can run the slurmd of several nodes. */
    if (r >= 0 && node && broker->node.surveyed && !streq(node, broker->node.name))
        return 0;
    if (r >= 0)
        r = read_slurm_job(broker, &job, &gpus);
    if (r >= 0 && !starts)
        r = job_ends(broker, &job, "the job is over");
    else if (r >= 0 && broker->node.source == SOURCE_SLURM)
        r = slurm_job_starts(broker, &job, &gpus);
    return conclude(broker, job.id, r, -EBUSY);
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

/* Here and not in the scripts, where starting timeout(1) would add half to the prolog's time. */
static void limit_time(void)
{
    sigset_t none;

    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGALRM, SIG_DFL);
    alarm(HOOK_SECONDS);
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
    limit_time();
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
