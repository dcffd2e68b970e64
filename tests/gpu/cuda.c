/*
 * A stand-in for libcuda.so.1. As real runtimes do, it opens every GPU that it can, whatever
 * CUDA_VISIBLE_DEVICES says. $FAKE_CONTEXT is the KIND.MIB of its contexts.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "tests/gpu/driver.h"

enum {
    SUCCESS,
    NOT_READY = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE,
    INVALID_CONTEXT = 201,
    DRIVER_MISMATCH = 803,
    UNKNOWN = 999
};

static const struct device *visible[64];
static int n_visible;
static void *current;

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

/* The driver goes by the pid that the host sees, which the host's /proc gives in any namespace. */
API(cuDevicePrimaryCtxRetain(void **context, int device))
{
    const char *kind = getenv("FAKE_CONTEXT");
    char pid[16] = "";

    if (device < 0 || device >= n_visible || readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
        return INVALID_DEVICE;
    if (device_fact(visible[device], "recovery") > 0 || device_fact(visible[device], "reset") > 0)
        return UNKNOWN;
    int fd =
        open(driver_path("contexts/%s.%s.%s", visible[device]->uuid, pid, kind ? kind : "C.300"),
             O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
    *context = &visible[device];
    return fd >= 0 && flock(fd, LOCK_EX) == 0 ? SUCCESS : UNKNOWN;
}

API(cuCtxSetCurrent(void *context))
{
    current = context;
    return SUCCESS;
}

API(cuMemAlloc_v2(unsigned long long *memory, size_t size))
{
    *memory = size;
    return current ? SUCCESS : INVALID_CONTEXT;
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
    *name = result == UNKNOWN ? "CUDA_ERROR_UNKNOWN" : NULL;
    return !*name;
}

/* Not CUDA's: what a program can do with close(). */
API(close_gpu_files(void))
{
    devices_close();
    return SUCCESS;
}
