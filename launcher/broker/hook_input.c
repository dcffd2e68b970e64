#include "launcher/broker/hook_input.h"

#include <signal.h>
#include <stdlib.h>

#include "pam_gres/base/quantity.h"

/* Well before pbs_mom's own limit, after which it would run the job unconfined. */
#define HOOK_SECONDS 100

enum slurm_phase slurm_hook_phase(const char *argument)
{
    const char *phase = or_else(argument, getenv("SLURM_SCRIPT_CONTEXT"));

    if (streq(phase, "prolog") || streq(phase, "prolog_slurmd"))
        return SLURM_PROLOG;
    return streq(phase, "epilog") || streq(phase, "epilog_slurmd") ? SLURM_EPILOG : SLURM_NO_PHASE;
}

bool slurm_hook_is_for_another_node(const struct broker *broker)
{
    const char *node = getenv("SLURMD_NODENAME");
    return node && broker->node.surveyed && !streq(node, broker->node.name);
}

int slurm_hook_read_job(struct broker *broker, struct hooked_job *job, struct idset *gpus)
{
    struct account account = {.name = getenv("SLURM_JOB_USER")};
    int64_t uid;

    job->id = getenv("SLURM_JOB_ID");
    if (!grant_id_valid(job->id) || !parse_number(getenv("SLURM_JOB_UID"), UINT32_MAX - 1, &uid))
        return fail(&broker->error, EINVAL,
                    "SLURM_JOB_ID or SLURM_JOB_UID is missing; slurmd sets them");
    int r = account.name ? 0 : account_by_uid(broker->pool, (uid_t)uid, &account, &broker->error);
    job->uid = (uid_t)uid;
    job->user = account.name;
    return r < 0 ? r : idset_parse(or_else(getenv("SLURM_JOB_GPUS"), ""), gpus, &broker->error);
}

void hook_limit_time(void)
{
    sigset_t none;

    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGALRM, SIG_DFL);
    alarm(HOOK_SECONDS);
}
