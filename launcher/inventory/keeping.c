#include "launcher/inventory/keeping.h"

#include "launcher/inventory/dmem.h"
#include "launcher/util/fatal_pool.h"

/* With MultipleFiles= an entry can be several GPUs, which have no one size. */
static struct driver_gpu only_gpu_of(const struct drivers *drivers, const struct gres *gres)
{
    const struct driver_gpu *found = drivers_find(drivers, gres);

    EACH (gpu, drivers->gpus, found ? drivers->n_gpus : 0)
        if (gpu != found && gpu->is_slice == found->is_slice && strv_has(&gres->files, gpu->file))
            return (struct driver_gpu){0};
    return found ? *found : (struct driver_gpu){0};
}

void gres_find_keeping(struct pool *pool, const struct drivers *drivers,
                       const struct controllers *controllers, struct gres *gres)
{
    struct driver_gpu gpu = only_gpu_of(drivers, gres);
    struct strv names = split(pool, controllers->names, " ");

    if (!gres_is_gpu(gres))
        return;
    /* MIG slices escape both kinds of cap. */
    if (!gres_is_slice(gres))
        gres->region = dmem_region_of(pool, controllers->dmem_capacity, gres->pci);
    int64_t capacity = dmem_bytes(pool, controllers->dmem_capacity, gres->region);
    gres->memory = gpu.size ? gpu.size : capacity;
    gres->room = (gpu.size ? gpu.usable : capacity) >> 20 << 20;
    /* The driver forgets its limits whenever it lets a GPU sleep. */
    bool by_driver = gpu.has_limits && gpu.stays_awake && gres->uuid && strv_has(&names, "misc");
    gres->keeping = !gres->room       ? KEPT_BY_NOTHING
                    : gres->region    ? KEPT_BY_DMEM
                    : by_driver       ? KEPT_BY_DRIVER
                    : gpu.has_figures ? KEPT_BY_WATCH
                                      : KEPT_BY_NOTHING;
    /* A job's shards may have a limit of the scheduler's. A lease says for itself. */
    gres->capped =
        gres_is_shared(gres) && controllers->dmem_capacity && *controllers->dmem_capacity;
}

const char *keeping_name(enum keeping keeping)
{
    return keeping ? KEEPING_NAMES[keeping] : "none";
}
