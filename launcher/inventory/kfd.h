/* The loads and the contexts of AMD's GPUs, from sysfs. */
#pragma once

#include "launcher/inventory/drivers.h"

/* Appends what the driver tells now, and can hang: see ask_drivers.h. */
void amd_query(struct pool *pool, const char *root, struct drivers *drivers);
