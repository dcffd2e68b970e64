#include "launcher/inventory/drivers.h"

#include "launcher/common/rows.h"
#include "launcher/common/sets.h"
#include "pam_gres/base/quantity.h"

static const struct field drivers_fields[] = {
    FIELD("Asked", struct drivers, asked),       FIELD("Took", struct drivers, took),
    FIELD("Slowest", struct drivers, slowest),   FIELD("Hardware", struct drivers, hardware),
    FIELD("Complete", struct drivers, complete), FIELD("WasInUse", struct drivers, was_in_use),
    FIELD("Fault", struct drivers, fault),
};

static const struct field gpu_fields[] = {
    FIELD("File", struct driver_gpu, file),
    FIELD("Name", struct driver_gpu, name),
    FIELD("Uuid", struct driver_gpu, uuid),
    FIELD("Pci", struct driver_gpu, pci),
    FIELD("Minor", struct driver_gpu, minor),
    FIELD("Mig", struct driver_gpu, mig_enabled),
    FIELD("Slice", struct driver_gpu, is_slice),
    FIELD("GpuInstance", struct driver_gpu, gpu_instance),
    FIELD("ComputeInstance", struct driver_gpu, compute_instance),
    FIELD("Load", struct driver_gpu, load),
    FIELD("MemoryUsed", struct driver_gpu, memory_used),
    FIELD("MemoryTotal", struct driver_gpu, memory_total),
    FIELD("Lists", struct driver_gpu, lists),
    FIELD("Orphaned", struct driver_gpu, orphaned),
    FIELD("Lost", struct driver_gpu, lost),
    FIELD("Size", struct driver_gpu, size),
    FIELD("Usable", struct driver_gpu, usable),
    FIELD("HasFigures", struct driver_gpu, has_figures),
    FIELD("HasLimits", struct driver_gpu, has_limits),
    FIELD("Sickness", struct driver_gpu, sickness),
    FIELD("Signs", struct driver_gpu, signs),
    FIELD("EccErrors", struct driver_gpu, ecc_errors),
    FIELD("StaysAwake", struct driver_gpu, stays_awake),
    FIELD("Peers", struct driver_gpu, peers),
    FIELD("MemoryNode", struct driver_gpu, memory_node),
};

static const struct field context_fields[] = {
    FIELD("File", struct gpu_context, file),
    FIELD("Pid", struct gpu_context, pid),
    FIELD("Memory", struct gpu_context, memory),
    FIELD("OnlyDraws", struct gpu_context, only_draws),
};

static const struct row_type drivers_row =
    RECORD_TYPE("Drivers", 1, struct drivers, drivers_fields);
static const struct row_type gpu_row = ROW_TYPE("Gpu", struct driver_gpu, gpu_fields);
static const struct row_type context_row = ROW_TYPE("Context", struct gpu_context, context_fields);

const struct driver_gpu *drivers_find(const struct drivers *drivers, const struct gres *gres)
{
    EACH (gpu, drivers->gpus, drivers->n_gpus)
        if (strv_has(&gres->files, gpu->file) && gpu->is_slice == gres_is_slice(gres))
            return gpu;
    return NULL;
}

bool drivers_know_users(const struct drivers *drivers, const struct gres *gres)
{
    size_t found = 0;

    /* With MultipleFiles=, one entry can be several GPUs. */
    EACH (gpu, drivers->gpus, drivers->n_gpus) {
        if (!strv_has(&gres->files, gpu->file) || gpu->is_slice != gres_is_slice(gres))
            continue;
        if (!gpu->lists || gpu->orphaned)
            return false;
        found++;
    }
    return found > 0;
}

struct strv drivers_known_files(struct pool *pool, const struct drivers *drivers,
                                const struct gres_list *list)
{
    struct strv files = {0};

    EACH (gres, list->at, list->n)
        if (drivers_know_users(drivers, gres))
            strv_add_except(pool, &files, &gres->files, &(struct strv){0});
    return files;
}

bool is_nvidia_card(const char *file)
{
    return parse_number(after_prefix(file, "/dev/nvidia"), INT32_MAX, &(int64_t){0});
}

bool drivers_have_lost(const struct drivers *drivers, const struct gres *gres)
{
    EACH_STRING (file, gres->files) {
        bool lost = drivers->complete;
        if (!is_nvidia_card(*file))
            continue;
        EACH (gpu, drivers->gpus, drivers->n_gpus)
            lost = streq(gpu->file, *file) ? gpu->lost : lost;
        if (lost)
            return true;
    }
    return false;
}

struct driver_gpu drivers_card_of(const struct drivers *drivers, const struct gres *gres)
{
    struct driver_gpu card = {0};

    EACH (gpu, drivers->gpus, drivers->n_gpus)
        if (!gpu->is_slice && strv_has(&gres->files, gpu->file) && !card.sickness)
            card = *gpu;
    return card;
}

const char *drivers_fault_for(const struct drivers *drivers, const struct gres *gres)
{
    EACH_STRING (file, gres->files)
        if (is_nvidia_card(*file))
            return drivers->fault;
    return NULL;
}

bool drivers_wake_gpus(const struct drivers *drivers)
{
    EACH (gpu, drivers->gpus, drivers->fault ? 0 : drivers->n_gpus)
        if (!gpu->is_slice && !gpu->stays_awake)
            return true;
    return false;
}

bool drivers_show_context(const struct drivers *drivers, pid_t pid, const struct strv *files)
{
    EACH (context, drivers->contexts, drivers->n_contexts)
        if (context->pid == pid && strv_has(files, context->file))
            return true;
    return false;
}

void drivers_add_context(struct pool *pool, struct drivers *drivers, struct gpu_context context)
{
    EACH (known, drivers->contexts, drivers->n_contexts) {
        if (known->pid != context.pid || !streq(known->file, context.file))
            continue;
        known->memory = max_of(known->memory, context.memory);
        known->only_draws &= context.only_draws;
        return;
    }
    *PUSH(pool, drivers->contexts, drivers->n_contexts) = context;
}

uint32_t drivers_identity(struct pool *pool, const struct drivers *drivers)
{
    uint32_t sum = 0; /* a sum, as NVML's order changes when it loses a GPU */

    EACH (gpu, drivers->gpus, drivers->n_gpus)
        sum += hash_text(0, pool_printf(pool, "%s %s %s %d %d %s %lld %d %d", gpu->file,
                                        or_else(gpu->name, ""), or_else(gpu->uuid, ""),
                                        gpu->mig_enabled, gpu->memory_node,
                                        strv_join(pool, &gpu->peers, ","), (long long)gpu->size,
                                        gpu->has_figures, gpu->has_limits && gpu->stays_awake));
    return sum + (drivers->fault != NULL);
}

uint32_t drivers_news(struct pool *pool, const struct drivers *drivers)
{
    uint32_t sum = drivers_identity(pool, drivers) + drivers->hardware;

    EACH (gpu, drivers->gpus, drivers->n_gpus)
        sum += gpu->lost || gpu->sickness ? hash_text(0, gpu->file) : 0;
    return sum;
}

void drivers_keep_identities(struct drivers *drivers)
{
    drivers->asked = 0;
    drivers->n_contexts = 0;
    EACH (gpu, drivers->gpus, drivers->n_gpus) {
        gpu->load = -1;
        gpu->memory_used = gpu->memory_total = 0;
        gpu->lists = gpu->orphaned = false;
    }
}

void drivers_write(struct text *body, const struct drivers *drivers)
{
    row_write(body, &drivers_row, drivers);
    rows_write(body, &gpu_row, drivers->gpus, drivers->n_gpus);
    rows_write(body, &context_row, drivers->contexts, drivers->n_contexts);
}

int drivers_read(const struct record *record, struct drivers *ret, struct error *error)
{
    int r = record_get(record, &drivers_row, ret, error);

    if (r >= 0)
        r = record_list(record, &gpu_row, &ret->gpus, &ret->n_gpus, error);
    if (r >= 0)
        r = record_list(record, &context_row, &ret->contexts, &ret->n_contexts, error);
    EACH (gpu, ret->gpus, r < 0 ? 0 : ret->n_gpus)
        if (!gpu->file)
            return fail(error, EINVAL, "%s: a GPU has no file", record->path);
    return r;
}
