/* Reads the files that the GPUs' drivers publish in /proc and /sys. */
#pragma once

#include "pam_gres/base/text.h"

#define NVIDIA_LAST_GPU_MINOR 247
/* Starts the format of a path, and takes the root. */
#define NVIDIA_PROC "%s/proc/driver/nvidia"

/* The value of a "Key: value" or "key value" line in a driver's file, or NULL. */
const char *driver_field(struct pool *pool, const char *content, const char *key);

/* The live MIG instances of a GPU, as paths below its capabilities: "gi1/ci0". */
struct strv nvidia_instances(struct pool *pool, const char *root, const char *gpu);
/* The file of such an instance, or of "gi1", on /dev/nvidiaGPU; NULL if there is none. */
const char *nvidia_capability(struct pool *pool, const char *root, unsigned gpu,
                              const char *instance);
