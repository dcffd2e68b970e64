/* GPUs that are used through a DRM render node: AMD's and their partitions, Intel's, and others. */
#pragma once

#include "launcher/inventory/discovery.h"

void discover_amd(struct discovery *discovery);
void discover_other_drm(struct discovery *discovery);
