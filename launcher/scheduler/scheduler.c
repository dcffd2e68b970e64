#include "launcher/scheduler/scheduler.h"
#include "pam_gres/policy/setting.h"

static const struct scheduler no_scheduler = {
    .setup_advice = "Users get a GPU with gres run, gres shell or gres reserve.",
};

/* Scheduler=auto takes the first that is installed. */
static const struct scheduler *const schedulers[] = {
    [SOURCE_LOCAL] = &no_scheduler,
    [SOURCE_SLURM] = &slurm_scheduler,
    [SOURCE_PBS] = &pbs_scheduler,
    [SOURCE_TORQUE] = &torque_scheduler,
};

_Static_assert(ARRAY_SIZE(schedulers) == N_SOURCES, "a scheduler lacks its table");

const struct scheduler *scheduler_of(enum source source)
{
    return schedulers[source];
}

enum source scheduler_choose(struct pool *pool, const struct toolbox *tools, int64_t scheduler)
{
    if (scheduler != SCHEDULER_AUTO)
        return (enum source)scheduler;
    for (enum source source = SOURCE_LOCAL + 1; source < N_SOURCES; source++)
        if (schedulers[source]->is_installed(pool, tools))
            return source;
    return SOURCE_LOCAL;
}

enum source scheduler_of_inventory(const struct inventory *inventory, enum source otherwise)
{
    return inventory->slurm.node ? SOURCE_SLURM : otherwise;
}
