#include <stdlib.h>

#include "launcher/scheduler/torque_hook.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/policy/account.h"

static bool runs_a_prologue(struct pool *pool, pid_t pid)
{
    struct strv words = process_words(pool, pid, "cmdline");

    /* The script is the first word, or follows its interpreter and that one's option. */
    EACH (word, words.at, min_of((int64_t)words.n, 3))
        if (ends_with(*word, "/mom_priv/prologue"))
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

enum hook_phase torque_hook_phase(char *const *argv, const char **ret_reason)
{
    *ret_reason = "an argument is missing";
    if (!argv[1] || !argv[2])
        return HOOK_NONE;
    return ends_with(argv[0], "prologue") ? HOOK_START : HOOK_END;
}

int torque_hook_read(const struct scheduler_context *context, char *const *argv,
                     struct job_event *event, struct error *error)
{
    struct account account = {.uid = UNKNOWN_UID};

    event->id = argv[1];
    event->user = argv[2];
    if (!grant_id_valid(event->id))
        return fail(error, EINVAL, "'%.60s' is not the id of a job", event->id);

    int r = event->phase == HOOK_END ? 0 : account_by_name(context->pool, argv[2], &account, error);
    event->uid = account.uid;
    event->process = event->phase == HOOK_END ? 0 : torque_starter(context->pool);
    return r;
}
