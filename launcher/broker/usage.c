#include "launcher/broker/usage.h"

#include "launcher/broker/holders.h"
#include "launcher/broker/methods.h"
#include "pam_gres/base/quantity.h"

/* Keeps the reply small, whatever a user starts. */
#define STRAYS_LIMIT 256

static const struct field load_fields[] = {
    FIELD("Index", struct load, index),
    FIELD("Percent", struct load, percent),
    FIELD("MemoryUsed", struct load, memory_used),
    FIELD("MemoryTotal", struct load, memory_total),
};

static const struct field stray_fields[] = {
    FIELD("Pid", struct stray, pid),     FIELD("Uid", struct stray, uid),
    FIELD("User", struct stray, user),   FIELD("Command", struct stray, command),
    FIELD("Files", struct stray, files),
};

static const struct row_type load_row = ROW_TYPE("Load", struct load, load_fields);
static const struct row_type stray_row = ROW_TYPE("Stray", struct stray, stray_fields);

static bool is_nvidia_device(struct pool *pool, const struct gres *gpu,
                             const struct nvml_device *device)
{
    if (gres_is_slice(gpu))
        return device->is_slice && gpu->uuid && streq(gpu->uuid, device->uuid);
    return !device->is_slice &&
           strv_has(&gpu->files, pool_printf(pool, "/dev/nvidia%u", device->minor));
}

static int64_t drm_number(struct pool *pool, const char *root, const char *node, const char *name)
{
    const char *text = file_value(pool, "%s/sys/class/drm/%s/device/%s", root, node, name);
    int64_t number;

    return parse_number(text, INT64_MAX, &number) ? number : -1;
}

static struct load load_of(struct pool *pool, const struct gres *gpu,
                           const struct nvml_devices *nvidia, const char *root)
{
    EACH (device, nvidia->at, nvidia->n)
        if (is_nvidia_device(pool, gpu, device))
            return (struct load){gpu->index, device->load, device->memory_used,
                                 device->memory_total};
    EACH_STRING (file, gpu->files) {
        const char *node = after_prefix(*file, "/dev/dri/");
        if (node)
            return (struct load){
                .index = gpu->index,
                .percent = (int)min_of(drm_number(pool, root, node, "gpu_busy_percent"), 100),
                .memory_used = max_of(drm_number(pool, root, node, "mem_info_vram_used"), 0),
                .memory_total = max_of(drm_number(pool, root, node, "mem_info_vram_total"), 0),
            };
    }
    return (struct load){.percent = -1};
}

void usage_add_loads(struct pool *pool, const struct gres_list *list,
                     const struct nvml_devices *nvidia, const char *root, struct usage *usage)
{
    EACH (gres, list->at, list->n) {
        if (!gres_is_gpu(gres) || gres_is_shared(gres))
            continue;
        struct load load = load_of(pool, gres, nvidia, root);
        if (load.percent >= 0 || load.memory_total)
            *PUSH(pool, usage->loads, usage->n_loads) = load;
    }
}

static void add_strays(struct broker *broker, const struct census *census, struct usage *usage)
{
    struct holders holders = holders_stray(broker->pool, &broker->node, census);
    struct account account;

    EACH (holder, holders.at, min_of((int64_t)holders.n, STRAYS_LIMIT))
        *PUSH(broker->pool, usage->strays, usage->n_strays) = (struct stray){
            .pid = holder->process.id.pid,
            .uid = holder->uid,
            .user = account_by_uid(broker->pool, holder->uid, &account, &broker->error) < 0
                        ? pool_printf(broker->pool, "%u", holder->uid)
                        : account.name,
            .command = holder->process.name,
            .files = holder->files,
        };
}

int method_usage(struct exchange *exchange)
{
    struct broker *broker = exchange->broker;
    struct usage usage = {0};
    struct census census;

    int r = census_load(&broker->store, &census, &broker->error);
    if (r < 0)
        return r;
    add_strays(broker, &census, &usage);

    /* Where the driver is not loaded, NVML would try to load it. */
    bool has_driver = access("/proc/driver/nvidia", F_OK) == 0;
    struct nvml_devices nvidia = nvml_query(broker->pool, has_driver ? NVML_LIBRARY : NULL);
    usage_add_loads(broker->pool, &broker->inventory.gres, &nvidia, "", &usage);

    rows_write(&exchange->rows, &load_row, usage.loads, usage.n_loads);
    rows_write(&exchange->rows, &stray_row, usage.strays, usage.n_strays);
    return 0;
}

int usage_read(const struct record *record, struct usage *ret, struct error *error)
{
    *ret = (struct usage){0};
    int r = record_list(record, &load_row, &ret->loads, &ret->n_loads, error);
    return r < 0 ? r : record_list(record, &stray_row, &ret->strays, &ret->n_strays, error);
}
