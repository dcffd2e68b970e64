/*
 * A stand-in for libcuda.so.1. As real runtimes do, it opens every GPU that it can, whatever
 * CUDA_VISIBLE_DEVICES says. $FAKE_CONTEXT is the KIND.MIB of its contexts.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "tests/gpu/driver.h"

enum {
    SUCCESS,
    OUT_OF_MEMORY = 2,
    NOT_READY,
    NO_DEVICE = 100,
    INVALID_DEVICE,
    INVALID_CONTEXT = 201,
    DRIVER_MISMATCH = 803,
    UNKNOWN = 999
};

static const struct device *visible[64];
static int n_visible;

/* A visible device's context, once it has a file. */
static struct primary {
    const struct device *device;
    int file;
} primaries[64], *current;

static bool capability_opens(const struct device *gpu, const struct device *slice, bool inner)
{
    char path[128], compute[16] = "";

    if (inner)
        (void)snprintf(compute, sizeof(compute), "/ci%u", slice->second);
    (void)snprintf(path, sizeof(path), "/proc/driver/nvidia/capabilities/gpu%u/mig/gi%u%s/access",
                   gpu->first, slice->first, compute);
    const char *line = first_line(path);
    (void)snprintf(path, sizeof(path), "/dev/nvidia-caps/nvidia-cap%s",
                   line ? line + strlen("DeviceFileMinor: ") : "");
    return open(path, O_RDONLY | O_CLOEXEC) >= 0;
}

/* The list ends at the first item that names no device. */
static void choose(const struct device **reachable, int count, const char *choice)
{
    char copy[1024], *rest = copy, *end;

    (void)snprintf(copy, sizeof(copy), "%s", choice);
    for (char *item; (item = strsep(&rest, ",")) && *item;) {
        long ordinal = strtol(item, &end, 10);
        int before = n_visible;
        for (int i = 0; i < count && n_visible == before && n_visible < count; i++)
            if (*end ? strncmp(reachable[i]->uuid, item, strlen(item)) == 0 : i == ordinal)
                visible[n_visible++] = reachable[i];
        if (n_visible == before)
            return;
    }
}

API(cuInit(unsigned flags))
{
    const char *choice = getenv("CUDA_VISIBLE_DEVICES");
    const struct device *reachable[64], *gpu = NULL;
    int count = 0;

    if (flags || !driver_start() || open("/dev/nvidiactl", O_RDWR | O_CLOEXEC) < 0 ||
        open("/dev/nvidia-uvm", O_RDWR | O_CLOEXEC) < 0)
        return UNKNOWN;
    if (first_line(driver_path("mismatch")))
        return DRIVER_MISMATCH;
    for (const struct device *device = devices; device < devices_end; device++) {
        if (!device_is(device, "slice") && !device_is(device, "hole"))
            gpu = device_is(device, "gpu") && device_open(device) ? device : NULL;
        if (gpu &&
            (gpu == device ? !gpu->second
                           : device_is(device, "slice") && capability_opens(gpu, device, false) &&
                                 capability_opens(gpu, device, true)))
            reachable[count++] = device;
    }
    n_visible = 0;
    if (choice)
        choose(reachable, count, choice);
    for (; !choice && n_visible < count; n_visible++)
        visible[n_visible] = reachable[n_visible];
    return n_visible ? SUCCESS : NO_DEVICE;
}

API(cuDeviceGetCount(int *count))
{
    *count = n_visible;
    return n_visible ? SUCCESS : NOT_READY;
}

API(cuDeviceGet(int *device, int ordinal))
{
    *device = ordinal;
    return ordinal >= 0 && ordinal < n_visible ? SUCCESS : INVALID_DEVICE;
}

API(cuDeviceGetUuid_v2(unsigned char bytes[16], int device))
{
    const char *text = visible[device]->uuid + strlen("GPU-");

    for (int i = 0; i < 16; i++, text += 2) {
        text += *text == '-';
        bytes[i] = (unsigned char)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return SUCCESS;
}

/*
 * The driver starts from the process's cgroup for the misc controller: the nearest that has the
 * controller. A limit further down is not seen.
 */
static struct limit own_limit(const struct device *gpu)
{
    FILE *file = device_is(gpu, "gpu") ? fopen("/proc/self/cgroup", "re") : NULL;
    char line[1024] = "", path[PATH_MAX];

    while (file && fgets(line, sizeof(line), file) && strncmp(line, "0::", 3) != 0)
        continue;
    if (file)
        (void)fclose(file);
    line[strcspn(line, "\n")] = '\0';
    for (char *cgroup = strchr(line, '/'); cgroup && *cgroup; *strrchr(cgroup, '/') = '\0') {
        (void)snprintf(path, sizeof(path), CGROUPS "%s/cgroup.controllers", cgroup);
        const char *controllers = first_line(path);
        *strrchr(path, '/') = '\0';
        if (controllers && strstr(controllers, "misc"))
            return limit_nearest(gpu, path);
    }
    return (struct limit){.account = NO_ACCOUNT};
}

static int note(const struct primary *context, unsigned long long size, unsigned long long account)
{
    return dprintf(context->file, "%llu %llu\n", size, account) > 0 ? SUCCESS : UNKNOWN;
}

/*
 * Only the nearest limit is charged, and it keeps the charge if the process moves. Managed memory
 * gives way to other allocations.
 */
static int allocate(const struct primary *context, unsigned long long size)
{
    struct limit limit = own_limit(context->device);
    struct memory used = device_memory(context->device, limit.account);

    if (RESERVED + used.allocated + size > device_size(context->device) ||
        (limit.account != NO_ACCOUNT && used.charged + size > limit.hard))
        return OUT_OF_MEMORY;
    return note(context, size, limit.account);
}

/* The driver goes by the pid that the host sees, which the host's /proc gives in any namespace. */
API(cuDevicePrimaryCtxRetain(void **context, int device))
{
    const char *kind = getenv("FAKE_CONTEXT");
    char pid[16] = "";

    if (device < 0 || device >= n_visible || readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
        return INVALID_DEVICE;
    if (device_fact(visible[device], "recovery") > 0 || device_fact(visible[device], "reset") > 0)
        return UNKNOWN;
    kind = kind ? kind : "C.300";

    int turn = accounts_lock();
    struct primary made = {visible[device],
                           open(driver_path("contexts/%s.%s.%s", visible[device]->uuid, pid, kind),
                                O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)};
    int r = made.file < 0 ? UNKNOWN : allocate(&made, strtoull(kind + 2, NULL, 10) * MIB);
    if (r == SUCCESS && flock(made.file, LOCK_EX) < 0)
        r = UNKNOWN;
    (void)close(turn);
    primaries[device] = made;
    *context = &primaries[device];
    return r;
}

API(cuCtxSetCurrent(void *context))
{
    current = context;
    return SUCCESS;
}

API(cuMemAlloc_v2(unsigned long long *memory, size_t size))
{
    int turn = accounts_lock(), r = current ? allocate(current, size) : INVALID_CONTEXT;

    (void)close(turn);
    *memory = size;
    return r;
}

/* It counts as if the GPU had touched it at once. */
API(cuMemAllocManaged(unsigned long long *memory, size_t size, unsigned flags))
{
    (void)flags;
    *memory = size;
    return current ? note(current, size, MANAGED) : INVALID_CONTEXT;
}

API(cuMemsetD8_v2(unsigned long long memory, unsigned char value, size_t size))
{
    (void)value;
    return current && size <= memory ? SUCCESS : INVALID_CONTEXT;
}

API(cuCtxSynchronize(void))
{
    return current ? SUCCESS : INVALID_CONTEXT;
}

API(cuGetErrorName(int result, const char **name))
{
    *name = result == UNKNOWN         ? "CUDA_ERROR_UNKNOWN"
            : result == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
                                      : NULL;
    return !*name;
}

/* Not CUDA's: what a program can do with close(). */
API(close_gpu_files(void))
{
    devices_close();
    return SUCCESS;
}
