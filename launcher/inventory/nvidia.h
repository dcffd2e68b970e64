/* NVIDIA GPUs and MIG slices: /proc has the files and numbers, NVML the names of slices. */
#pragma once

#include "launcher/inventory/discovery.h"

void discover_nvidia(struct discovery *discovery);

/*
 * Appends what the driver tells now, and can hang: see ask_drivers.h. `last` has only identities.
 * It stands in for the cards that NVML does not reach.
 */
void nvidia_query(struct pool *pool, const char *root, const char *library,
                  const struct drivers *last, struct drivers *drivers);
