#include "launcher/scheduler/pbs_hook.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/scheduler/answers.h"
#include "launcher/scheduler/pbs_job.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/policy/account.h"

enum hook_phase pbs_hook_phase(char *const *argv, const char **ret_reason)
{
    *ret_reason = "an argument is missing";
    if (streq(argv[0], "pbs-ready"))
        return HOOK_READY;
    if (!argv[1] || !argv[2])
        return HOOK_NONE;
    if (streq(argv[0], "pbs-begin"))
        return HOOK_START;
    if (streq(argv[0], "pbs-end"))
        return HOOK_END;
    return argv[3] ? HOOK_JOIN : HOOK_NONE;
}

static int read_job(struct pool *pool, struct job_event *event, struct error *error)
{
    struct pbs_job *job = pool_alloc(pool, 1, sizeof(*job));
    char *text = NULL;
    size_t size = 0;

    struct answer answer = {.text = getdelim(&text, &size, '\0', stdin) > 0 ? text : "",
                            .is_json = true,
                            .id = event->id};
    int r = answer_pbs_job(pool, answer, job, error);
    free(text);
    event->details = job;
    return r;
}

static int read_process(char *const *argv, struct job_event *event, struct error *error)
{
    int64_t pid;
    uid_t uid;
    bool only;

    if (!parse_number(argv[3], INT32_MAX, &pid) || pid <= 1)
        return fail(error, EINVAL, "'%.60s' is not a pid", argv[3]);
    /* pbs_mom runs the hook before it looks at whose process it has been asked to attach. */
    if (streq(argv[0], "pbs-attach") &&
        (!process_uid((pid_t)pid, &uid, &only) || uid != event->uid || !only))
        return fail(error, EPERM, "process %d is not %s's", (pid_t)pid, event->user);
    event->process = (pid_t)pid;
    return 0;
}

int pbs_hook_read(const struct scheduler_context *context, char *const *argv,
                  struct job_event *event, struct error *error)
{
    struct account account;

    if (event->phase == HOOK_READY)
        return 0;
    event->id = argv[1];
    event->user = argv[2];
    event->uid = UNKNOWN_UID;
    if (!grant_id_valid(event->id))
        return fail(error, ENODEV, "'%.60s' is not the id of a job", event->id);
    if (event->phase == HOOK_END)
        return 0;

    int r = account_by_name(context->pool, event->user, &account, error);
    if (r < 0) /* an unknown user is the job's trouble, and not the node's */
        return r == -ENOENT ? -ENODEV : r;
    event->uid = account.uid;
    r = read_job(context->pool, event, error);
    return r < 0 || event->phase == HOOK_START ? r : read_process(argv, event, error);
}
