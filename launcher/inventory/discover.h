/* Finds the GPUs from what their drivers publish. */
#pragma once

#include "launcher/inventory/discovery.h"

void discover_gpus(struct discovery *discovery);

/* Gives a configured GRES the UUID, PCI address, DRM nodes and local cores of its device. */
void discovery_enrich(const struct discovery *discovery, struct gres *gres);

/* Changes when a GPU or a MIG slice comes or goes. It wakes no driver. */
uint32_t discovery_stamp(struct pool *pool, const char *root);
