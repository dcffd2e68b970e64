#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "launcher/common/policy.h"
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

/* Slurm prints a year from the start for a job that has no limit. */
int64_t slurm_job_end(int64_t start, const char *end)
{
    int64_t seconds = 0;

    (void)parse_number(end, INT64_MAX, &seconds);
    return seconds - start >= INT64_C(365) * 24 * 3600 ? 0 : seconds;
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

/* From 26.11 on, GPUs without shards may have no place among them, which shifts their numbers. */
static bool could_name_other_gpus(const struct inventory *inventory, const struct idset *numbers)
{
    if (!slurm_is_at_least(inventory->slurm.release, SLURM_26_11))
        return false;
    EACH_ID (number, numbers) {
        const struct gres *shard = gres_list_nth(&inventory->gres, "shard", number);
        const struct gres *mps = gres_list_nth(&inventory->gres, "mps", number);
        if ((shard && shard->index != number) || (mps && mps->index != number))
            return true;
    }
    return false;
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
    event->end = slurm_job_end(time(NULL), getenv("SLURM_JOB_END_TIME"));
    if (r >= 0)
        r = idset_parse(or_else(getenv("SLURM_JOB_GPUS"), ""), &event->gpus, error);
    if (could_name_other_gpus(context->inventory, &event->gpus))
        event->gpus = (struct idset){0};
    return r;
}
