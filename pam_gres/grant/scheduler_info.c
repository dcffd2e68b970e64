#include "pam_gres/grant/scheduler_info.h"
#include "pam_gres/base/text.h"

const char *const source_names[] = {"local", "slurm", "pbs", "torque", NULL};
const char *const scheduler_words[] = {"none", "slurm", "pbs", "torque", NULL};

static const struct scheduler_info infos[] = {
    [SOURCE_LOCAL] = {.title = "local leases", .has_leases = true},
    [SOURCE_SLURM] = {.title = "Slurm",
                      .picks_gres = true,
                      .has_own_inventory = true,
                      .to_reserve = "salloc or sbatch",
                      .variables = {"SLURM_JOB_ID", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE",
                                    "SLURM_HET_SIZE"}},
    [SOURCE_PBS] = {.title = "PBS", .to_reserve = "qsub", .variables = {"PBS_JOBID"}},
    [SOURCE_TORQUE] = {.title = "Torque", .to_reserve = "qsub", .variables = {"PBS_JOBID"}},
};

_Static_assert(ARRAY_SIZE(infos) == N_SOURCES && ARRAY_SIZE(source_names) == N_SOURCES + 1 &&
                   ARRAY_SIZE(scheduler_words) == N_SOURCES + 1,
               "a scheduler lacks its row or one of its words");

const struct scheduler_info *scheduler_info(enum source source)
{
    return &infos[source];
}

bool has_leases(enum source source)
{
    return infos[source].has_leases;
}

const char *scheduler_list(struct pool *pool)
{
    struct strv words = {(const char **)scheduler_words + 1, N_SOURCES - 1};
    return or_else(strv_join(pool, &words, ", "), "?");
}
