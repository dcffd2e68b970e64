#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "launcher/scheduler/slurm_hook.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/policy/account.h"

enum hook_phase slurm_hook_phase(char *const *argv, const char **ret_reason)
{
    const char *phase = or_else(argv[1], getenv("SLURM_SCRIPT_CONTEXT"));

    *ret_reason = "this is for slurmd's Prolog= and Epilog=";
    if (streq(phase, "prolog") || streq(phase, "prolog_slurmd"))
        return HOOK_START;
    return streq(phase, "epilog") || streq(phase, "epilog_slurmd") ? HOOK_END : HOOK_NONE;
}

/* A prolog is told the first id of a heterogeneous job, whose components follow in order. */
static const char *component_name(struct pool *pool, const char *id)
{
    int64_t own, first;

    if (!parse_number(id, UINT32_MAX, &own) ||
        !parse_number(getenv("SLURM_HET_JOB_ID"), own, &first) || !first)
        return NULL;
    return pool_printf(pool, "%" PRId64 "+%" PRId64, first, own - first);
}

static void leave_mark(const struct scheduler_context *context, enum hook_phase phase)
{
    const char *path = pool_printf(context->pool, "%s/%s", context->state,
                                   phase == HOOK_START ? PROLOG_MARK : EPILOG_MARK);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0644);

    close_fd(&fd);
}

int slurm_hook_read(const struct scheduler_context *context, char *const *argv,
                    struct job_event *event, struct error *error)
{
    struct account account = {.name = getenv("SLURM_JOB_USER")};
    const char *node = getenv("SLURMD_NODENAME");
    int64_t uid;

    (void)argv;
    if (node)
        leave_mark(context, event->phase);
    /* One host can run the slurmd of several nodes. */
    if (node && context->inventory->node && !streq(node, context->inventory->node)) {
        event->phase = HOOK_NONE;
        return 0;
    }
    event->id = getenv("SLURM_JOB_ID");
    if (!grant_id_valid(event->id) || !parse_number(getenv("SLURM_JOB_UID"), UINT32_MAX - 1, &uid))
        return fail(error, EINVAL, "SLURM_JOB_ID or SLURM_JOB_UID is missing; slurmd sets them");
    event->uid = (uid_t)uid;
    if (event->phase == HOOK_END)
        return 0;

    int r = account.name ? 0 : account_by_uid(context->pool, event->uid, &account, error);
    event->name = component_name(context->pool, event->id);
    event->user = account.name;
    return r < 0 ? r : idset_parse(or_else(getenv("SLURM_JOB_GPUS"), ""), &event->gpus, error);
}
