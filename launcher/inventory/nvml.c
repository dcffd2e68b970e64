#include "launcher/inventory/nvml.h"

#include <dlfcn.h>

#define TEXT_SIZE 96

typedef void *handle;

struct api {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *);
    int (*by_index)(unsigned, handle *);
    int (*minor)(handle, unsigned *);
    int (*name)(handle, char *, unsigned);
    int (*uuid)(handle, char *, unsigned);
    int (*utilization)(handle, unsigned percent[2]);
    int (*memory)(handle, unsigned long long total_free_used[3]);
    int (*mig_mode)(handle, unsigned *now, unsigned *pending);
    int (*slice_count)(handle, unsigned *);
    int (*slice_by_index)(handle, unsigned, handle *);
    int (*gpu_instance)(handle, unsigned *);
    int (*compute_instance)(handle, unsigned *);
};

#define BIND(library, member, symbol) (*(void **)&(member) = dlsym(library, symbol))

/* Drivers from before MIG lack its functions, and are still of use. */
static bool bind_api(void *library, struct api *api)
{
    if (!BIND(library, api->slice_count, "nvmlDeviceGetMaxMigDeviceCount") ||
        !BIND(library, api->slice_by_index, "nvmlDeviceGetMigDeviceHandleByIndex") ||
        !BIND(library, api->gpu_instance, "nvmlDeviceGetGpuInstanceId") ||
        !BIND(library, api->compute_instance, "nvmlDeviceGetComputeInstanceId") ||
        !BIND(library, api->mig_mode, "nvmlDeviceGetMigMode"))
        api->mig_mode = NULL;
    return BIND(library, api->init, "nvmlInit_v2") &&
           BIND(library, api->shutdown, "nvmlShutdown") &&
           BIND(library, api->count, "nvmlDeviceGetCount_v2") &&
           BIND(library, api->by_index, "nvmlDeviceGetHandleByIndex_v2") &&
           BIND(library, api->minor, "nvmlDeviceGetMinorNumber") &&
           BIND(library, api->name, "nvmlDeviceGetName") &&
           BIND(library, api->uuid, "nvmlDeviceGetUUID") &&
           BIND(library, api->utilization, "nvmlDeviceGetUtilizationRates") &&
           BIND(library, api->memory, "nvmlDeviceGetMemoryInfo");
}

static struct nvml_device describe(struct pool *pool, const struct api *api, handle device,
                                   unsigned minor)
{
    struct nvml_device found = {.minor = minor, .load = -1};
    unsigned long long memory[3];
    char text[TEXT_SIZE] = "";
    unsigned percent[2];

    if (api->name(device, text, sizeof(text)) == 0)
        found.name = pool_strndup(pool, text, sizeof(text));
    if (api->uuid(device, text, sizeof(text)) == 0)
        found.uuid = pool_strndup(pool, text, sizeof(text));
    if (api->utilization(device, percent) == 0)
        found.load = (int)percent[0];
    if (api->memory(device, memory) == 0) {
        found.memory_total = (int64_t)memory[0];
        found.memory_used = (int64_t)memory[2];
    }
    return found;
}

static void add_gpu(struct pool *pool, const struct api *api, handle gpu,
                    struct nvml_devices *devices)
{
    unsigned minor, mode = 0, pending, positions = 0;
    handle slice;

    if (api->minor(gpu, &minor) != 0)
        return;
    struct nvml_device whole = describe(pool, api, gpu, minor);
    whole.mig_enabled = api->mig_mode && api->mig_mode(gpu, &mode, &pending) == 0 && mode;
    *PUSH(pool, devices->at, devices->n) = whole;
    if (!whole.mig_enabled || api->slice_count(gpu, &positions) != 0)
        return;

    /* The positions have holes. */
    for (unsigned position = 0; position < positions; position++) {
        if (api->slice_by_index(gpu, position, &slice) != 0)
            continue;
        struct nvml_device found = describe(pool, api, slice, minor);
        found.is_slice = true;
        if (api->gpu_instance(slice, &found.gpu_instance) == 0 &&
            api->compute_instance(slice, &found.compute_instance) == 0)
            *PUSH(pool, devices->at, devices->n) = found;
    }
}

struct nvml_devices nvml_query(struct pool *pool, const char *library)
{
    struct nvml_devices devices = {0};
    void *loaded = library ? dlopen(library, RTLD_NOW | RTLD_LOCAL) : NULL;
    struct api api = {0};
    unsigned count = 0;
    handle gpu;

    if (!loaded)
        return devices;
    if (bind_api(loaded, &api) && api.init() == 0) {
        (void)api.count(&count);
        for (unsigned index = 0; index < count; index++)
            if (api.by_index(index, &gpu) == 0)
                add_gpu(pool, &api, gpu, &devices);
        (void)api.shutdown();
    }
    (void)dlclose(loaded);
    return devices;
}
