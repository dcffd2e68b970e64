/* A stand-in for libnvidia-ml.so.1, with the layouts, versions and codes of nvml.h. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/gpu/driver.h"
#include "tests/gpu/nvml.h"

struct process_info {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

static int is_whole(const struct device *device)
{
    return device_is(device, "gpu") || device_is(device, "denied") || device_is(device, "lost") ||
           device_is(device, "stuck");
}

API(nvmlInit_v2(void))
{
    int starts = open(driver_path("starts"), O_WRONLY | O_APPEND | O_CLOEXEC);

    if (starts >= 0 && (write(starts, "\n", 1) < 0 || close(starts) < 0))
        return NO_PERMISSION;
    timing = access(driver_path("spent"), F_OK) == 0;
    time_spent = 0;
    return !driver_start()                       ? NO_DRIVER
           : first_line(driver_path("mismatch")) ? LIBRARY_MISMATCH
                                                 : SUCCESS;
}

API(nvmlShutdown(void))
{
    devices_close();
    devices_end = devices;

    int spent = open(driver_path("spent"), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (spent >= 0) {
        (void)dprintf(spent, "%lld\n", time_spent);
        (void)close(spent);
    }
    return SUCCESS;
}

API(nvmlDeviceGetCount_v2(unsigned *count))
{
    *count = 0;
    for (const struct device *device = devices; device < devices_end; device++)
        *count += is_whole(device);
    return SUCCESS;
}

API(nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **handle))
{
    const char *slow = first_line(driver_path("slow"));

    (void)sleep(slow ? (unsigned)strtoul(slow, NULL, 10) : 0);
    for (*handle = devices; *handle < devices_end; ++*handle)
        if (is_whole(*handle) && index-- == 0)
            return device_is(*handle, "lost")                          ? GPU_IS_LOST
                   : device_is(*handle, "stuck")                       ? RESET_REQUIRED
                   : device_is(*handle, "gpu") && device_open(*handle) ? SUCCESS
                                                                       : NO_PERMISSION;
    return INVALID;
}

API(nvmlDeviceGetHandleByUUID(const char *uuid, struct device **handle))
{
    for (*handle = devices; *handle < devices_end; ++*handle)
        if (device_is(*handle, "gpu") && strcmp((*handle)->uuid, uuid) == 0)
            return device_open(*handle) ? SUCCESS : NO_PERMISSION;
    return NOT_FOUND;
}

static int answer(const struct device *device, const char *kind, unsigned value, unsigned *ret)
{
    *ret = value;
    return device_is(device, kind) ? SUCCESS : NOT_SUPPORTED;
}

API(nvmlDeviceGetMinorNumber(const struct device *device, unsigned *minor))
{
    return answer(device, "gpu", device->first, minor);
}

API(nvmlDeviceGetName(const struct device *device, char *text, unsigned size))
{
    return snprintf(text, size, "%s", device->name) < (int)size ? SUCCESS : INVALID;
}

API(nvmlDeviceGetUUID(const struct device *device, char *text, unsigned size))
{
    return snprintf(text, size, "%s", device->uuid) < (int)size ? SUCCESS : INVALID;
}

API(nvmlDeviceGetUtilizationRates(const struct device *device, unsigned percent[2]))
{
    const char *load = first_line(driver_path("load.%u", device->first));

    percent[0] = load ? (unsigned)strtoul(load, NULL, 10) : 0;
    percent[1] = 99;
    if (device_fact(device, "reset") > 0)
        return RESET_REQUIRED;
    return device_is(device, "gpu") && !device->second ? SUCCESS : NOT_SUPPORTED;
}

/* A process's figure leaves out its managed memory. */
static int processes(const struct device *device, char kind, unsigned *count, char *entries)
{
    size_t stride = sizeof(struct process_info) + (first_line(driver_path("wide")) ? 8 : 0);
    DIR *contexts = opendir(driver_path("contexts"));
    unsigned room = *count;

    *count = 0;
    for (struct context context; context_next(contexts, device, NO_ACCOUNT, &context);) {
        struct process_info info = {context.pid, context.memory.allocated, ~0U, ~0U};
        if (context.kind != kind)
            continue;
        info.memory = info.memory ? info.memory : ~0ULL; /* NVML_VALUE_NOT_AVAILABLE */
        if (device_is(device, "slice"))
            info = (struct process_info){info.pid, info.memory, device->first, device->second};
        if (*count < room)
            memcpy(memset(entries + *count * stride, 0, stride), &info, sizeof(info));
        ++*count;
    }
    if (contexts)
        (void)closedir(contexts);
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

API(nvmlDeviceGetComputeRunningProcesses_v3(const struct device *device, unsigned *count,
                                            void *entries))
{
    return processes(device, 'C', count, entries);
}

API(nvmlDeviceGetMPSComputeRunningProcesses_v3(const struct device *device, unsigned *count,
                                               void *entries))
{
    return processes(device, 'M', count, entries);
}

API(nvmlDeviceGetGraphicsRunningProcesses_v3(const struct device *device, unsigned *count,
                                             void *entries))
{
    return device_is(device, "slice") ? NOT_SUPPORTED : processes(device, 'G', count, entries);
}

/* What does not fit of managed memory stays on the host. */
static struct memory_v2 memory_of(const struct device *device)
{
    struct memory sum = device_memory(device, NO_ACCOUNT);
    unsigned long long total = device_size(device), used = sum.allocated + sum.managed;

    used = used < total - RESERVED ? used : total - RESERVED;
    return (struct memory_v2){sizeof(struct memory_v2) | 2U << 24, total, RESERVED,
                              total - RESERVED - used, used};
}

API(nvmlDeviceGetMemoryInfo(const struct device *device, unsigned long long total_free_used[3]))
{
    struct memory_v2 memory = memory_of(device);

    total_free_used[0] = memory.total;
    total_free_used[1] = memory.free;
    total_free_used[2] = memory.reserved + memory.used;
    return SUCCESS;
}

API(nvmlDeviceGetMemoryInfo_v2(const struct device *device, struct memory_v2 *memory))
{
    if (memory->version != (sizeof(*memory) | 2U << 24))
        return VERSION_MISMATCH;
    *memory = memory_of(device);
    return SUCCESS;
}

API(nvmlDeviceGetMigMode(const struct device *device, unsigned *now, unsigned *pending))
{
    *pending = !device->second;
    return answer(device, "gpu", device->second, now);
}

API(nvmlDeviceGetMaxMigDeviceCount(const struct device *device, unsigned *count))
{
    return answer(device, "gpu", 7, count);
}

API(nvmlDeviceGetMigDeviceHandleByIndex(struct device *gpu, unsigned index, struct device **handle))
{
    for (*handle = gpu + 1; *handle < devices_end && !is_whole(*handle); ++*handle)
        if (index-- == 0)
            return device_is(*handle, "slice") ? SUCCESS : NOT_FOUND;
    return NOT_FOUND;
}

API(nvmlDeviceGetGpuInstanceId(const struct device *device, unsigned *id))
{
    return answer(device, "slice", device->first, id);
}

API(nvmlDeviceGetComputeInstanceId(const struct device *device, unsigned *id))
{
    return answer(device, "slice", device->second, id);
}
