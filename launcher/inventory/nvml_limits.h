/* NVIDIA's limit on the GPU memory of a cgroup, from release 615 of the driver on. */
#pragma once

#include <stdint.h>

#define NVML_SET_LIMITS "nvmlDeviceSetMemoryLimits_v1"

/*
 * Sets the limit, or with 0 lifts it, and reads it back. Returns why it did not take, or NULL. It
 * needs CAP_SYS_ADMIN, can hang for good, and leaves NVML running: call it in a child.
 */
const char *nvml_limit(const char *library, const char *uuid, const char *directory, int64_t bytes);
