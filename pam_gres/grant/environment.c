#include "pam_gres/grant/environment.h"

/* The GPUs of a grant, each once, though it may hold several shards of one. */
struct gpus {
    struct idset indexes;
    struct text node_wide, from_zero, uuids;
    unsigned env;
    bool uuid_missing, has_slice;
};

static const struct gres *find_gpu(const struct grant *grant, int index)
{
    EACH (gres, grant->gres, grant->n_gres)
        if (gres_is_gpu(gres) && !gres->withheld && gres->index == index)
            return gres;
    return NULL;
}

/*
 * A slice found without NVML has a name with slashes, which new drivers may not know. AMD's
 * runtime also obeys CUDA_VISIBLE_DEVICES, and gets numbers there.
 */
static bool has_cuda_uuid(const struct gres *gpu)
{
    return gpu->uuid && !strchr(gpu->uuid, '/') &&
           !(gpu->files.n && after_prefix(gpu->files.at[0], "/dev/dri/"));
}

/* Those that have the ENV_ flag, or with 0 all of them. */
static struct gpus collect_gpus(struct pool *pool, const struct grant *grant, unsigned flag)
{
    struct gpus gpus = {.node_wide.pool = pool, .from_zero.pool = pool, .uuids.pool = pool};
    int ordinal = 0;

    EACH (gres, grant->gres, grant->n_gres)
        if (gres_is_gpu(gres) && !gres->withheld && (gres->env & flag) == flag)
            idset_add(&gpus.indexes, gres->index);

    EACH_ID (index, &gpus.indexes) {
        const struct gres *gpu = find_gpu(grant, index);
        const char *comma = ordinal ? "," : "";
        if (!gpu)
            continue;
        text_add(&gpus.node_wide, "%s%d", comma, index);
        text_add(&gpus.from_zero, "%s%d", comma, ordinal++);
        text_add(&gpus.uuids, "%s%s", comma, or_else(gpu->uuid, ""));
        gpus.uuid_missing |= !has_cuda_uuid(gpu);
        gpus.has_slice |= gres_is_slice(gpu);
        gpus.env |= gpu->env;
    }
    return gpus;
}

static bool use_uuids(const struct gpus *gpus, struct visibility visibility)
{
    if (gpus->uuid_missing || visibility.style == VISIBLE_INDEX)
        return false;
    return visibility.style == VISIBLE_UUID || gpus->has_slice || visibility.several_grants ||
           visibility.unfiltered;
}

/* Each vendor's driver counts only its own GPUs. */
static const char *visible(struct pool *pool, const struct grant *grant, unsigned flag,
                           struct visibility visibility)
{
    struct gpus gpus = collect_gpus(pool, grant, flag);

    if (flag == ENV_NVIDIA && use_uuids(&gpus, visibility))
        return text_get(&gpus.uuids);
    return text_get(visibility.unfiltered ? &gpus.node_wide : &gpus.from_zero);
}

int grant_environment(struct pool *pool, const struct grant *grant, struct visibility visibility,
                      struct strv *variables)
{
    struct gpus gpus = collect_gpus(pool, grant, 0);
    const char *node_wide = text_get(&gpus.node_wide);
    const char *first_id = pool_strndup(pool, grant->id, strcspn(grant->id, ","));
    bool slurm = grant->source == SOURCE_SLURM, any = !idset_empty(&gpus.indexes);
    const struct {
        const char *name;
        bool wanted;
        const char *value;
    } table[] = {
        {"GRES_GRANT", true, grant->id},
        {"GRES_GPUS", any, node_wide},
        {"SLURM_JOB_ID", slurm, first_id},
        {"SLURM_JOB_GPUS", slurm && any, node_wide},
        {"SLURM_GPUS_ON_NODE", slurm && any, pool_printf(pool, "%d", idset_count(&gpus.indexes))},
        {"PBS_JOBID", grant->source == SOURCE_TORQUE, first_id},
        {"CUDA_VISIBLE_DEVICES", gpus.env & ENV_NVIDIA,
         visible(pool, grant, ENV_NVIDIA, visibility)},
        {"CUDA_DEVICE_ORDER", gpus.env & ENV_NVIDIA, "PCI_BUS_ID"},
        {"ROCR_VISIBLE_DEVICES", gpus.env & ENV_AMD, visible(pool, grant, ENV_AMD, visibility)},
        {"ZE_AFFINITY_MASK", gpus.env & ENV_INTEL, visible(pool, grant, ENV_INTEL, visibility)},
        {"GPU_DEVICE_ORDINAL", gpus.env & ENV_OPENCL, visible(pool, grant, ENV_OPENCL, visibility)},
    };

    EACH (row, table, ARRAY_SIZE(table)) {
        if (row->wanted && !row->value)
            return -ENOMEM;
        const char *entry =
            row->wanted ? pool_printf(pool, "%s=%s", row->name, row->value) : row->name;
        if (strv_add(pool, variables, entry) < 0)
            return -ENOMEM;
    }
    return 0;
}
