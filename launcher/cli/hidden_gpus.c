#include "launcher/cli/hidden_gpus.h"

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define MOST_FILTERS 2

struct filter {
    const char *variable;
    const char *fallback; /* which is read if that one is not set; or NULL */
    bool empty_is_unset;
};

/* A runtime applies each filter to what the one before has left, and numbers that from 0. */
static const struct runtime {
    unsigned vendor;
    struct filter filters[MOST_FILTERS];
} runtimes[] = {
    {ENV_NVIDIA, {{"CUDA_VISIBLE_DEVICES", NULL, false}}},
    {ENV_AMD,
     {{"ROCR_VISIBLE_DEVICES", NULL, false},
      {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", false}}},
    {ENV_AMD, {{"ROCR_VISIBLE_DEVICES", NULL, false}, {"GPU_DEVICE_ORDINAL", NULL, true}}},
    {ENV_INTEL, {{"ZE_AFFINITY_MASK", NULL, true}}},
};

/* Without Flags=, gres.conf gives a GPU every vendor's variables; its file says more. */
static unsigned vendors_of(const struct gres *gpu)
{
    const char *file = gpu->files.n ? gpu->files.at[0] : "";

    if (after_prefix(file, "/dev/nvidia"))
        return ENV_NVIDIA;
    return after_prefix(file, "/dev/dri/") ? gpu->env & ~(unsigned)ENV_NVIDIA : gpu->env;
}

static const char *value_of(const char *const *environment, const char *name)
{
    for (; name && *environment; environment++) {
        const char *rest = after_prefix(*environment, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static struct idset indexes_of(const struct gres_list *gpus)
{
    struct idset indexes = {0};

    EACH (gpu, gpus->at, gpus->n)
        idset_add(&indexes, gpu->index);
    return indexes;
}

/* A UUID may be cut short, and may be that of any GPU whose own is not known. */
static bool pick(struct pool *pool, const char *item, const struct gres_list *seen,
                 struct gres_list *left, struct hiding *hiding)
{
    bool is_uuid = after_prefix(item, "GPU-") || after_prefix(item, "MIG-"), any = false;
    int64_t number = -1;

    /* What follows the number, such as Intel's tile in 0.1, is of the same GPU. */
    hiding->counts_wrongly |= scan_number(&item, &number) && number >= (int64_t)seen->n;
    EACH (gpu, seen->at, seen->n) {
        bool may_match = !gpu->uuid || strchr(gpu->uuid, '/') || after_prefix(gpu->uuid, item);
        if (is_uuid ? !may_match : gpu - seen->at != number)
            continue;
        any = true;
        struct idset picked = indexes_of(left);
        if (!idset_has(&picked, gpu->index))
            *PUSH(pool, left->at, left->n) = *gpu;
    }
    return any;
}

/* Narrows `seen`. A list ends at its first item that picks nothing, except in Intel's runtime. */
static struct hiding apply(struct pool *pool, const struct runtime *runtime,
                           const struct filter *filter, const char *const *environment,
                           struct gres_list *seen)
{
    const char *variable =
        value_of(environment, filter->variable) ? filter->variable : filter->fallback;
    struct hiding hiding = {.variable = variable, .value = value_of(environment, variable)};
    struct strv items = split(pool, hiding.value, ", ");
    struct gres_list left = {0};

    if (!hiding.value || (!items.n && filter->empty_is_unset))
        return hiding;
    EACH_STRING (item, items)
        if (!pick(pool, *item, seen, &left, &hiding) && runtime->vendor != ENV_INTEL)
            break;
    struct idset before = indexes_of(seen), after = indexes_of(&left);
    hiding.gpus = idset_without(&before, &after);
    *seen = left;
    return hiding;
}

static void add(struct pool *pool, struct hidings *hidings, const struct hiding *hiding)
{
    EACH (known, hidings->at, hidings->n)
        if (streq(known->variable, hiding->variable)) {
            idset_merge(&known->gpus, &hiding->gpus);
            return;
        }
    *PUSH(pool, hidings->at, hidings->n) = *hiding;
}

struct hidings hidings_find(struct pool *pool, const struct gres_list *open,
                            const struct idset *wanted, const char *const *environment)
{
    struct hidings hidings = {0};

    EACH (runtime, runtimes, ARRAY_SIZE(runtimes)) {
        struct gres_list seen = {0};
        EACH (gres, open->at, open->n)
            if (gres_is_gpu(gres) && (vendors_of(gres) & runtime->vendor))
                *PUSH(pool, seen.at, seen.n) = *gres;
        EACH (filter, runtime->filters, MOST_FILTERS) {
            struct hiding hiding = apply(pool, runtime, filter, environment, &seen);
            hiding.gpus = idset_common(&hiding.gpus, wanted);
            if (!idset_empty(&hiding.gpus))
                add(pool, &hidings, &hiding);
        }
    }
    return hidings;
}
