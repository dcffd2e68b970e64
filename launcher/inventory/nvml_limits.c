#include "launcher/inventory/nvml_limits.h"

#include <dlfcn.h>
#include <limits.h>
#include <stddef.h>

enum { NOT_SUPPORTED = 3, NO_PERMISSION = 4 };

/* nvmlGetMemoryLimits_v1_t. The setter's type lacks the last member. */
struct limits_of_cgroup {
    const char *directory;
    unsigned long long soft, hard, used;
};

struct api {
    int (*init)(void);
    int (*by_uuid)(const char *, void **);
    int (*set)(void *, struct limits_of_cgroup *);
    int (*get)(void *, struct limits_of_cgroup *);
};

#define BIND(library, member, symbol) (*(void **)&(member) = dlsym(library, symbol))

const char *nvml_limit(const char *library, const char *uuid, const char *directory, int64_t bytes)
{
    void *loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL), *device;
    struct limits_of_cgroup wanted = {directory, .hard = bytes ? (uint64_t)bytes : ULLONG_MAX};
    struct limits_of_cgroup found = {.directory = directory};
    struct api api;

    if (!loaded || !BIND(loaded, api.init, "nvmlInit_v2") ||
        !BIND(loaded, api.by_uuid, "nvmlDeviceGetHandleByUUID") ||
        !BIND(loaded, api.set, NVML_SET_LIMITS) ||
        !BIND(loaded, api.get, "nvmlDeviceGetMemoryLimits_v1"))
        return "NVML has no such call";
    if (api.init() != 0 || api.by_uuid(uuid, &device) != 0)
        return "NVML does not reach the GPU";
    switch (api.set(device, &wanted)) {
    case 0:
        break;
    case NOT_SUPPORTED:
        return "the driver does not support it on this GPU";
    case NO_PERMISSION:
        return "the driver wants CAP_SYS_ADMIN";
    default:
        return "the driver refuses it, as it does if more is in use already";
    }
    return !bytes || (api.get(device, &found) == 0 && found.hard == wanted.hard)
               ? NULL
               : "the driver reports another limit";
}
