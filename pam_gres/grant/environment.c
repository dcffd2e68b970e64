#include "pam_gres/grant/environment.h"

#define PARTS 10000
#define GROWTH "XLA_PYTHON_CLIENT_PREALLOCATE=false TF_FORCE_GPU_ALLOW_GROWTH=true"
/* Of the releases of PyTorch that reject this key, none reads this variable. */
#define FRACTIONS \
    " XLA_PYTHON_CLIENT_MEM_FRACTION=0.%04d PYTORCH_ALLOC_CONF=per_process_memory_fraction:0.%04d"

/* The GPUs of a grant, each once, though it may hold several shards of one. */
struct gpus {
    struct idset indexes;
    struct text node_wide, from_zero, uuids;
    unsigned env;
    bool uuid_missing, has_slice, of_drm;
};

static const struct gres *find_gpu(const struct grant *grant, int index)
{
    EACH (gres, grant->gres, grant->n_gres)
        if (gres_is_gpu(gres) && !gres->withheld && gres->index == index)
            return gres;
    return NULL;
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
        /* A slice found without NVML has a name with slashes, which new drivers may not know. */
        gpus.uuid_missing |= !gpu->uuid || strchr(gpu->uuid, '/');
        gpus.of_drm |= gpu->files.n && after_prefix(gpu->files.at[0], "/dev/dri/");
        gpus.has_slice |= gres_is_slice(gpu);
        gpus.env |= gpu->env;
    }
    return gpus;
}

/* Common releases of vLLM cannot read a UUID, so numbers serve wherever they are sure. */
static bool use_uuids(const struct gpus *gpus, const struct gpus *seen,
                      struct visibility visibility)
{
    if (gpus->uuid_missing || gpus->of_drm || visibility.style == VISIBLE_INDEX)
        return false;
    /* CUDA counts only one slice, so only a UUID picks among several. */
    return visibility.style == VISIBLE_UUID || (gpus->env & ENV_BY_UUID) ||
           (seen->has_slice && !idset_equal(&seen->indexes, &gpus->indexes)) ||
           visibility.in_bare_fence || visibility.unfiltered;
}

/* Each vendor's driver counts only its own GPUs. */
static const char *visible(struct pool *pool, const struct grant *grant, unsigned flag,
                           struct visibility visibility)
{
    struct gpus gpus = collect_gpus(pool, grant, flag);

    struct gpus seen = visibility.among ? collect_gpus(pool, visibility.among, flag) : gpus;

    if (flag == ENV_NVIDIA && use_uuids(&gpus, &seen, visibility))
        return text_get(&gpus.uuids);
    /* AMD's runtime applies these two to the GPUs that ROCR_VISIBLE_DEVICES has left. */
    if ((flag & (ENV_NVIDIA | ENV_OPENCL)) && gpus.of_drm && (gpus.env & ENV_AMD))
        return text_get(&gpus.from_zero);
    if (visibility.unfiltered)
        return text_get(&gpus.node_wide);

    struct text positions = {.pool = pool};
    int position = 0;
    EACH_ID (index, &seen.indexes) {
        if (idset_has(&gpus.indexes, index))
            text_add(&positions, "%s%d", positions.length ? "," : "", position);
        position++;
    }
    return text_get(&positions);
}

/* A NULL value removes the variable. */
static int add_variable(struct pool *pool, const char *name, const char *value,
                        struct strv *variables)
{
    return strv_add_new(pool, variables, value ? pool_printf(pool, "%s=%s", name, value) : name);
}

/* Those of the grant's scheduler are set, and those of every other are removed. */
static int add_job_variables(struct pool *pool, const struct grant *grant, const struct gpus *gpus,
                             struct strv *variables)
{
    const struct scheduler_info *own = scheduler_info(grant->source);
    int count = idset_count(&gpus->indexes), r = 0;
    /* srun takes a heterogeneous job only by the id of its first component: the 10 of 10+1. */
    const char *name = grant_name(grant), *id = name[strcspn(name, ",+")] == '+' ? name : grant->id;
    const bool wanted[N_JOB_VARIABLES] = {true, count, count, grant->components};
    const char *values[N_JOB_VARIABLES] = {
        pool_strndup(pool, id, strcspn(id, ",+")), text_get(&gpus->node_wide),
        pool_printf(pool, "%d", count), pool_printf(pool, "%d", grant->components)};

    for (int source = 0; source < N_SOURCES; source++) {
        for (int i = 0; r >= 0 && i < N_JOB_VARIABLES; i++) {
            const char *variable = scheduler_info(source)->variables[i];
            bool set = wanted[i] && streq(variable, own->variables[i]);
            if (variable)
                r = values[i] ? add_variable(pool, variable, set ? values[i] : NULL, variables)
                              : -ENOMEM;
        }
    }
    return r;
}

/* Left alone, JAX and TensorFlow take most of a card at once. */
static int add_share_variables(struct pool *pool, const struct grant *grant,
                               const struct gpus *gpus, struct strv *variables)
{
    int64_t least = 0;
    int part = PARTS - 1;
    bool wants_fractions = true;

    EACH_ID (index, &gpus->indexes) {
        const struct gres *gpu = find_gpu(grant, index);
        int64_t sum = 0;
        EACH (gres, grant->gres, grant->n_gres)
            sum += gres->index == index && !gres->withheld ? gres->share : 0;
        least = lower_limit(least, sum);
        part = (int)min_of(part, sum ? max_of(sum / max_of(gpu->memory / PARTS, 1), 1) : PARTS);
        /* Under its cap NVIDIA's driver gives the limit as the card's size. */
        wants_fractions &= sum && !(gpu->capped && (gpu->env & ENV_NVIDIA));
    }
    const char *bytes = pool_printf(pool, "%lld", (long long)least);
    const char *defaults =
        wants_fractions ? pool_printf(pool, GROWTH FRACTIONS, part, part) : GROWTH;
    if (!bytes || !defaults ||
        add_variable(pool, "GRES_GPU_MEM", least ? bytes : NULL, variables) < 0)
        return -ENOMEM;
    return add_variable(pool, DEFAULTS_VARIABLE, least ? defaults : NULL, variables);
}

int grant_environment(struct pool *pool, const struct grant *grant, struct visibility visibility,
                      struct strv *variables)
{
    static const struct {
        const char *name;
        unsigned vendor;
        const char *fixed;
    } of_vendors[] = {
        {"CUDA_VISIBLE_DEVICES", ENV_NVIDIA, NULL},
        {"CUDA_DEVICE_ORDER", ENV_NVIDIA, "PCI_BUS_ID"},
        {"ROCR_VISIBLE_DEVICES", ENV_AMD, NULL},
        {"ZE_AFFINITY_MASK", ENV_INTEL, NULL},
        {"GPU_DEVICE_ORDINAL", ENV_OPENCL, NULL},
        /* Only ever removed: an inherited one could hide the grant's GPUs. */
        {"HIP_VISIBLE_DEVICES", 0, NULL},
        {"NVIDIA_VISIBLE_DEVICES", 0, NULL},
        {"ONEAPI_DEVICE_SELECTOR", 0, NULL},
        {"SYCL_DEVICE_FILTER", 0, NULL},
    };
    struct gpus gpus = collect_gpus(pool, grant, 0);
    const char *node_wide = text_get(&gpus.node_wide);

    if (!node_wide || add_variable(pool, "GRES_GRANT", grant->id, variables) < 0 ||
        add_variable(pool, "GRES_GPUS", *node_wide ? node_wide : NULL, variables) < 0 ||
        add_job_variables(pool, grant, &gpus, variables) < 0 ||
        add_share_variables(pool, grant, &gpus, variables) < 0)
        return -ENOMEM;
    EACH (row, of_vendors, ARRAY_SIZE(of_vendors)) {
        const char *value = or_else(row->fixed, visible(pool, grant, row->vendor, visibility));
        if (!value ||
            add_variable(pool, row->name, gpus.env & row->vendor ? value : NULL, variables) < 0)
            return -ENOMEM;
    }
    return 0;
}
