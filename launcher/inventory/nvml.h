/* NVIDIA's management library, loaded only if it is installed. */
#pragma once

#include "launcher/inventory/drivers.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

struct nvidia_source {
    const char *root; /* put before /proc and /sys */
    const char *library;
    void (*on_progress)(void); /* called as each GPU has answered; may be NULL */
};

enum nvml_outcome {
    NVML_ASKED,
    NVML_NOT_INSTALLED,
    NVML_AT_ODDS,     /* with the kernel's module, which is of another version */
    NVML_RESETS_ONLY, /* it was asked, and each GPU that it did not reach needs a reset */
};

bool nvml_is_installed(const char *library);

/*
 * Appends the GPUs that NVML reaches, their slices and their contexts. It wakes every GPU, and can
 * hang for good.
 */
enum nvml_outcome nvml_query(struct pool *pool, const struct nvidia_source *source,
                             struct drivers *drivers);
