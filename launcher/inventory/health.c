#include "launcher/inventory/health.h"

enum { FABRIC_NOT_STARTED = 1, FABRIC_IN_PROGRESS, FABRIC_COMPLETED };

static const char *const recoveries[] = {
    NULL,
    NEEDS_RESET,
    "its driver asks for a reboot; reboot the node",
    "its driver asks that all traffic between GPUs stop; let the work on the other GPUs end",
    NEEDS_RESET,
    "its IMEX domain needs recovery; see nvidia-imex",
};

static const char *sickness_of(struct pool *pool, const struct health *health)
{
    if (health->remap_failed)
        return "its memory could not remap a bad row; have the card replaced";
    if (health->recovery_action >= ARRAY_SIZE(recoveries))
        return pool_printf(pool, "its driver asks for recovery action %u; see nvidia-smi -q",
                           health->recovery_action);
    if (health->recovery_action || health->reset_required)
        return or_else(recoveries[health->recovery_action], NEEDS_RESET);
    if (health->fabric_state == FABRIC_NOT_STARTED || health->fabric_state == FABRIC_IN_PROGRESS)
        return "its NVLink fabric is not ready; see that nvidia-fabricmanager runs";
    if (health->fabric_state == FABRIC_COMPLETED && health->fabric_status)
        return pool_printf(pool,
                           "it could not join its NVLink fabric (error %u); see the log of "
                           "nvidia-fabricmanager",
                           health->fabric_status);
    return NULL;
}

/* The driver keeps bad memory from new work, so these close no card. */
static const char *signs_of(struct pool *pool, const struct health *health)
{
    struct strv signs = {0};

    if (health->ecc_errors)
        strv_add(pool, &signs,
                 pool_printf(pool, "%llu uncorrected ECC error%s", health->ecc_errors,
                             health->ecc_errors == 1 ? "" : "s"));
    if (health->remap_pending)
        strv_add(pool, &signs, "a bad row that the next reset will remap");
    if (health->retirement_pending)
        strv_add(pool, &signs, "a bad page that the next reboot will retire");
    return signs.n ? strv_join(pool, &signs, ", ") : NULL;
}

void health_judge(struct pool *pool, const struct health *health, struct driver_gpu *gpu)
{
    gpu->sickness = sickness_of(pool, health);
    gpu->signs = signs_of(pool, health);
    gpu->ecc_errors = (int64_t)(health->ecc_errors & INT64_MAX);
}
