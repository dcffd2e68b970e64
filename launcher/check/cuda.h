/* NVIDIA's CUDA driver, loaded only if it is installed. No toolkit is needed. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

/*
 * Starts the driver in this process, and appends the UUID of each device that it shows, without
 * "GPU-" or "MIG-". It makes a context on the first, with some memory, and leaves it there.
 * Returns -ENOPKG if there is no library. To be shown no device is no failure.
 */
int cuda_start(struct pool *pool, struct strv *uuids, struct error *error);
