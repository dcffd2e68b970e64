#include "launcher/inventory/nvml.h"

#include <dlfcn.h>

#include "launcher/inventory/driver_files.h"
#include "launcher/inventory/nvml_card.h"
#include "launcher/inventory/nvml_limits.h"
#include "launcher/util/process.h"

#define TEXT_SIZE 96
#define FIRST_ROOM 64
#define MOST_PROCESSES 4096

enum {
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    INSUFFICIENT_SIZE = 7,
    GPU_IS_LOST = 15,
    VERSIONS_DIFFER = 18,
};
enum { COMPUTE, MPS_CLIENTS, GRAPHICS, N_LISTS };

typedef void *handle;

/* nvmlProcessInfo_v2_t, which the _v2 and the _v3 functions both fill. */
struct process_info {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
};

/* nvmlMemory_v2_t. The first version counts what the driver reserves as used. */
struct memory_info {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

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
    /* Older drivers lack these. */
    int (*memory_v2)(handle, struct memory_info *);
    int (*processes[N_LISTS])(handle, unsigned *, struct process_info *);
    int (*mig_mode)(handle, unsigned *now, unsigned *pending);
    int (*slice_count)(handle, unsigned *);
    int (*slice_by_index)(handle, unsigned, handle *);
    int (*gpu_instance)(handle, unsigned *);
    int (*compute_instance)(handle, unsigned *);
};

struct query {
    struct pool *pool;
    const char *root;
    void *library;
    struct api api;
    struct drivers *drivers;
};

#define BIND(library, member, symbol) (*(void **)&(member) = dlsym(library, symbol))

static bool bind_api(struct pool *pool, void *library, struct api *api)
{
    static const char *const lists[N_LISTS] = {"Compute", "MPSCompute", "Graphics"};

    for (int list = 0; list < N_LISTS; list++)
        for (int version = 3; version >= 2 && !api->processes[list]; version--)
            BIND(library, api->processes[list],
                 pool_printf(pool, "nvmlDeviceGet%sRunningProcesses_v%d", lists[list], version));
    BIND(library, api->memory_v2, "nvmlDeviceGetMemoryInfo_v2");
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

/* Returns NVML's result. */
static int read_list(struct query *query, handle device, int list, const char *file,
                     struct drivers *into)
{
    unsigned count = FIRST_ROOM / 2;
    const char *entries = NULL;
    int r = INSUFFICIENT_SIZE;

    if (!query->api.processes[list])
        return NOT_SUPPORTED;
    /* The first drivers of release 535 write 8 more bytes an entry, under the same names. */
    size_t stride = sizeof(struct process_info), wide = stride + 8;
    for (int attempt = 0; r == INSUFFICIENT_SIZE && attempt < 3 && count < MOST_PROCESSES;
         attempt++) {
        count += FIRST_ROOM / 2;
        void *room = pool_alloc(query->pool, count, wide);
        r = query->api.processes[list](device, &count, room);
        entries = room;
    }
    if (r != 0)
        return r;

    struct process_info entry = {0};
    memcpy(&entry, entries + stride, sizeof(entry));
    stride = entry.pid ? stride : wide;
    for (unsigned i = 0; i < count; i++) {
        memcpy(&entry, entries + i * stride, sizeof(entry));
        drivers_add_context(
            query->pool, into,
            (struct gpu_context){file, (pid_t)entry.pid,
                                 entry.memory > INT64_MAX ? 0 : (int64_t)entry.memory,
                                 list == GRAPHICS});
    }
    return 0;
}

/* A process that is just exiting is in one reading and gone from the next; an orphan stays. */
static void add_contexts(struct query *query, handle device, struct driver_gpu *gpu)
{
    struct drivers found;
    struct process process;

    for (int reading = 0; reading == 0 || (reading == 1 && gpu->orphaned); reading++) {
        bool hides_mps_clients = false;
        found = (struct drivers){0};
        gpu->lists = true;
        gpu->orphaned = false;
        for (int list = 0; list < N_LISTS; list++) {
            int r = read_list(query, device, list, gpu->file, &found);
            gpu->lists &= r == 0 || (r == NOT_SUPPORTED && list != COMPUTE);
            hides_mps_clients |= r != 0 && list == MPS_CLIENTS;
        }
        EACH (context, found.contexts, found.n_contexts) {
            bool lives = process_read(context->pid, &process) && !process.exited;
            gpu->orphaned |= !lives || (hides_mps_clients && streq(process.name, MPS_SERVER) &&
                                        process_program(query->pool, &process));
        }
    }
    EACH (context, found.contexts, found.n_contexts)
        drivers_add_context(query->pool, query->drivers, *context);
}

/* `gpu` has its file and its numbers. Returns whether the driver could reach it. */
static bool add_device(struct query *query, handle device, struct driver_gpu gpu)
{
    const struct api *api = &query->api;
    struct memory_info memory = {.version = sizeof(memory) | 2U << 24};
    unsigned long long old_memory[3];
    char text[TEXT_SIZE] = "";
    unsigned percent[2];
    int r = api->utilization(device, percent);

    if (r == GPU_IS_LOST)
        return false;
    gpu.load = r == 0 ? (int)percent[0] : -1;
    if (api->name(device, text, sizeof(text)) == 0)
        gpu.name = pool_strndup(query->pool, text, sizeof(text));
    if (api->uuid(device, text, sizeof(text)) == 0)
        gpu.uuid = pool_strndup(query->pool, text, sizeof(text));
    if (api->memory_v2 && api->memory_v2(device, &memory) == 0) {
        gpu.memory_total = (int64_t)memory.total;
        gpu.memory_used = (int64_t)memory.used;
        gpu.usable = (int64_t)(memory.total - memory.reserved);
    } else if (api->memory(device, old_memory) == 0) {
        gpu.memory_total = (int64_t)old_memory[0];
        gpu.memory_used = (int64_t)old_memory[2];
        gpu.usable = gpu.memory_total;
    }
    gpu.size = gpu.memory_total;
    gpu.has_limits = !gpu.is_slice && dlsym(query->library, NVML_SET_LIMITS);
    if (!gpu.is_slice)
        nvml_describe_card(query->pool, query->library, device, r == NVML_RESET_REQUIRED, &gpu);
    if (!gpu.mig_enabled) /* its slices have the lists */
        add_contexts(query, device, &gpu);
    *PUSH(query->pool, query->drivers->gpus, query->drivers->n_gpus) = gpu;
    return true;
}

static void add_gpu(struct query *query, handle device)
{
    const struct api *api = &query->api;
    struct pool *pool = query->pool;
    unsigned minor, mode = 0, pending, positions = 0;
    handle slice;

    if (api->minor(device, &minor) != 0)
        return;
    bool mig_enabled = api->mig_mode && api->mig_mode(device, &mode, &pending) == 0 && mode;
    if (!add_device(query, device,
                    (struct driver_gpu){.file = pool_printf(pool, "/dev/nvidia%u", minor),
                                        .minor = minor,
                                        .mig_enabled = mig_enabled}) ||
        !mig_enabled || api->slice_count(device, &positions) != 0)
        return;

    /* The positions have holes. */
    for (unsigned position = 0; position < positions; position++) {
        struct driver_gpu found = {.minor = minor, .is_slice = true};
        if (api->slice_by_index(device, position, &slice) != 0 ||
            api->gpu_instance(slice, &found.gpu_instance) != 0 ||
            api->compute_instance(slice, &found.compute_instance) != 0)
            continue;
        found.file = nvidia_capability(
            pool, query->root, minor,
            pool_printf(pool, "gi%u/ci%u", found.gpu_instance, found.compute_instance));
        if (found.file)
            (void)add_device(query, slice, found);
    }
}

static enum nvml_outcome add_gpus(struct query *query, void (*on_progress)(void))
{
    struct drivers *drivers = query->drivers;
    unsigned count = 0, unreached = 0, resets = 0;
    handle device;

    drivers->complete = query->api.count(&count) == 0;
    for (unsigned index = 0; index < count; index++) {
        size_t before = drivers->n_gpus;
        int r = query->api.by_index(index, &device);
        drivers->complete &= r != NO_PERMISSION;
        if (r == 0)
            add_gpu(query, device);
        unreached += drivers->n_gpus == before;
        resets += r == NVML_RESET_REQUIRED;
        if (on_progress)
            on_progress();
    }
    return resets && resets == unreached ? NVML_RESETS_ONLY : NVML_ASKED;
}

bool nvml_is_installed(const char *library)
{
    void *loaded = dlopen(library, RTLD_LAZY | RTLD_LOCAL);

    return loaded && dlclose(loaded) == 0;
}

enum nvml_outcome nvml_query(struct pool *pool, const struct nvidia_source *source,
                             struct drivers *drivers)
{
    struct query query = {pool, source->root, dlopen(source->library, RTLD_NOW | RTLD_LOCAL),
                          .drivers = drivers};

    if (!query.library)
        return NVML_NOT_INSTALLED;
    int r = bind_api(pool, query.library, &query.api) ? query.api.init() : NOT_SUPPORTED;
    enum nvml_outcome outcome = r == VERSIONS_DIFFER ? NVML_AT_ODDS : NVML_ASKED;
    if (r == 0) {
        outcome = add_gpus(&query, source->on_progress);
        (void)query.api.shutdown();
    }
    (void)dlclose(query.library);
    return outcome;
}
