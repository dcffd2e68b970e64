/* NVIDIA's management library, loaded only if it is installed. */
#pragma once

#include "pam_gres/base/pool.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

/* A GPU or one of its MIG slices. */
struct nvml_device {
    unsigned minor; /* the N of /dev/nvidiaN; not NVML's own index */
    bool mig_enabled, is_slice;
    unsigned gpu_instance, compute_instance;
    const char *name, *uuid;
    int load; /* percent, or -1 */
    int64_t memory_used, memory_total;
};

struct nvml_devices {
    struct nvml_device *at;
    size_t n;
};

/* Empty if the library or its driver is missing. It wakes every GPU, so it can take seconds. */
struct nvml_devices nvml_query(struct pool *pool, const char *library);
