/*
 * Sets or reads NVIDIA's limit on a cgroup, as `nvidia-smi memory-limits` does.
 * Usage: gpu_limit INDEX CGROUP [MIB|max]
 * INDEX is NVML's. Reading prints the limit and its use in MiB. A failure prints NVML's result.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct limits {
    const char *cgroup;
    unsigned long long soft, hard, used;
};

int main(int argc, char **argv)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device = NULL;

    if (argc < 3 || !library)
        errx(2, "usage, with the driver loaded: gpu_limit INDEX CGROUP [MIB|max]");
    int (*init)(void) = dlsym(library, "nvmlInit_v2");
    int (*by_index)(unsigned, void **) = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    int (*call)(void *, struct limits *) =
        dlsym(library, argv[3] ? "nvmlDeviceSetMemoryLimits_v1" : "nvmlDeviceGetMemoryLimits_v1");
    struct limits limits = {.cgroup = argv[2], .hard = ~0ULL};

    if (!call)
        errx(1, "this driver has no such call");
    if (argv[3] && strcmp(argv[3], "max") != 0)
        limits.hard = strtoull(argv[3], NULL, 10) << 20;
    int r = init();
    r = r ? r : by_index((unsigned)strtoul(argv[1], NULL, 10), &device);
    r = r ? r : call(device, &limits);
    if (r)
        errx(1, "result %d", r);
    if (!argv[3] && limits.hard == ~0ULL)
        printf("max %llu\n", limits.used >> 20);
    else if (!argv[3])
        printf("%llu %llu\n", limits.hard >> 20, limits.used >> 20);
    return 0;
}
