#include "launcher/inventory/kfd.h"

#include "launcher/inventory/driver_files.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define KFD "%s/sys/class/kfd/kfd"
#define DRIVERS_OWN_MEMORY (INT64_C(512) << 20) /* at most, on an idle GPU */

static int64_t number_or(const char *text, int64_t otherwise)
{
    int64_t number;

    return parse_number(text, INT64_MAX, &number) ? number : otherwise;
}

static const char *drm_value(struct pool *pool, const char *root, const char *node,
                             const char *name)
{
    return file_value(pool, "%s/sys/class/drm/%s/device/%s", root, node, name);
}

/* kfd's id for the GPU that has the render node, or NULL. */
static const char *kfd_id(struct pool *pool, const char *root, const char *render)
{
    struct strv nodes = names_in(pool, KFD "/topology/nodes", root);

    EACH_STRING (node, nodes) {
        const char *properties = file_value(pool, KFD "/topology/nodes/%s/properties", root, *node);
        if (streq(driver_field(pool, properties, "drm_render_minor"), render + strlen("renderD")))
            return file_value(pool, KFD "/topology/nodes/%s/gpu_id", root, *node);
    }
    return NULL;
}

/* kfd gives each process a vram_ file for every GPU, so only memory or a queue shows a use. */
static bool add_contexts(struct pool *pool, const char *root, const char *id, const char *file,
                         struct drivers *drivers)
{
    struct strv pids = {0};
    int r = directory_list(pool, pool_printf(pool, KFD "/proc", root), &pids, &(struct error){0});

    EACH_STRING (pid, pids) {
        int64_t memory = number_or(file_value(pool, KFD "/proc/%s/vram_%s", root, *pid, id), 0);
        struct strv queues = names_in(pool, KFD "/proc/%s/queues", root, *pid);
        bool uses = memory > 0;
        EACH_STRING (queue, queues)
            uses |= streq(file_value(pool, KFD "/proc/%s/queues/%s/gpuid", root, *pid, *queue), id);
        if (uses && number_or(*pid, 0))
            drivers_add_context(
                pool, drivers,
                (struct gpu_context){file, (pid_t)number_or(*pid, 0), memory, false});
    }
    return r >= 0;
}

/* kfd does not list the users of Vulkan, OpenGL or VA-API, but their memory shows. */
static bool has_unlisted_user(const struct drivers *drivers, const struct driver_gpu *gpu)
{
    int64_t unexplained = gpu->memory_used;

    EACH (context, drivers->contexts, drivers->n_contexts)
        if (streq(context->file, gpu->file))
            unexplained -= min_of(context->memory, unexplained);
    return unexplained > DRIVERS_OWN_MEMORY;
}

void amd_query(struct pool *pool, const char *root, struct drivers *drivers)
{
    struct strv nodes = names_in(pool, "%s/sys/class/drm", root);

    EACH_STRING (node, nodes) {
        if (!after_prefix(*node, "renderD"))
            continue;
        const char *id = kfd_id(pool, root, *node);
        struct driver_gpu gpu = {
            .file = pool_printf(pool, "/dev/dri/%s", *node),
            .load =
                (int)min_of(number_or(drm_value(pool, root, *node, "gpu_busy_percent"), -1), 100),
            .memory_used = number_or(drm_value(pool, root, *node, "mem_info_vram_used"), 0),
            .memory_total = number_or(drm_value(pool, root, *node, "mem_info_vram_total"), 0),
        };
        gpu.size = gpu.memory_total;
        gpu.usable = max_of(gpu.size - DRIVERS_OWN_MEMORY, 0);
        gpu.lists = id && add_contexts(pool, root, id, gpu.file, drivers);
        gpu.orphaned = has_unlisted_user(drivers, &gpu);
        if (id || gpu.memory_total)
            *PUSH(pool, drivers->gpus, drivers->n_gpus) = gpu;
    }
}
