/*
 * A stand-in for libnvidia-ml.so.1. $NVML_STAND_IN describes the devices in NVML's order, one a
 * line; without it there is no driver.
 *
 *   gpu MINOR MIG_ENABLED UUID NAME
 *   slice GPU_INSTANCE COMPUTE_INSTANCE UUID NAME    of the gpu line before it
 *   hole                                             a position among the slices that has none
 *   denied                                           a GPU that is counted but gives no handle
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define API(declaration) \
    int declaration; \
    int declaration

enum { SUCCESS, INVALID = 2, NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND = 6, NO_DRIVER = 9 };

struct device {
    const char *kind, *uuid, *name;
    unsigned first, second;
};

static struct device devices[64], *end;
static char description[8192];

static int is(const struct device *device, const char *kind)
{
    return device < end && strcmp(device->kind, kind) == 0;
}

static int is_whole(const struct device *device)
{
    return is(device, "gpu") || is(device, "denied");
}

static unsigned next_number(char **line)
{
    return *line ? (unsigned)strtoul(strsep(line, " "), NULL, 10) : 0;
}

API(nvmlInit_v2(void))
{
    const char *text = getenv("NVML_STAND_IN");
    char *rest = description;

    if (!text)
        return NO_DRIVER;
    (void)snprintf(description, sizeof(description), "%s", text);
    for (end = devices; rest && *rest && end < devices + 64; end++) {
        char *line = strsep(&rest, "\n");
        end->kind = strsep(&line, " ");
        end->first = next_number(&line);
        end->second = next_number(&line);
        end->uuid = strsep(&line, " ");
        end->name = line;
    }
    return SUCCESS;
}

API(nvmlShutdown(void))
{
    end = devices;
    return SUCCESS;
}

API(nvmlDeviceGetCount_v2(unsigned *count))
{
    *count = 0;
    for (const struct device *device = devices; device < end; device++)
        *count += is_whole(device);
    return SUCCESS;
}

API(nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **handle))
{
    for (*handle = devices; *handle < end; ++*handle)
        if (is_whole(*handle) && index-- == 0)
            return is(*handle, "gpu") ? SUCCESS : NO_PERMISSION;
    return INVALID;
}

static int answer(const struct device *device, const char *kind, unsigned value, unsigned *ret)
{
    *ret = value;
    return is(device, kind) ? SUCCESS : NOT_SUPPORTED;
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

/* Load and memory follow from the minor, so that a test can tell whose they are. */
API(nvmlDeviceGetUtilizationRates(const struct device *device, unsigned percent[2]))
{
    percent[0] = 10 + device->first;
    percent[1] = 99;
    return is(device, "gpu") && !device->second ? SUCCESS : NOT_SUPPORTED;
}

API(nvmlDeviceGetMemoryInfo(const struct device *device, unsigned long long total_free_used[3]))
{
    total_free_used[0] = 80ULL << 30;
    total_free_used[2] = (1ULL + device->first) << 30;
    total_free_used[1] = total_free_used[0] - total_free_used[2];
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
    for (*handle = gpu + 1; *handle < end && !is_whole(*handle); ++*handle)
        if (index-- == 0)
            return is(*handle, "slice") ? SUCCESS : NOT_FOUND;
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
