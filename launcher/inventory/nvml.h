/* NVIDIA's management library, loaded only if it is installed. */
#pragma once

#include "launcher/inventory/drivers.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

/*
 * Appends the GPUs that NVML reaches, their slices and their contexts; nothing if the library or
 * its driver is missing. It wakes every GPU, and can hang for good. `root` is put before /proc.
 */
void nvml_query(struct pool *pool, const char *root, const char *library, struct drivers *drivers);
