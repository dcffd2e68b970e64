/* What NVML tells of a whole card beyond its use: its health, its links and its memory's node. */
#pragma once

#include "launcher/inventory/drivers.h"

#define NVML_RESET_REQUIRED 16

/* `library` is the loaded NVML. `reset_required` says that an earlier call has failed so. */
void nvml_describe_card(struct pool *pool, void *library, void *device, bool reset_required,
                        struct driver_gpu *gpu);
