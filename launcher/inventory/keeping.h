/* How much memory each GPU has, and how the node can keep a share of it. Pure. */
#pragma once

#include "launcher/inventory/drivers.h"

struct controllers {
    const char *names;         /* the root's cgroup.controllers, or NULL */
    const char *dmem_capacity; /* or NULL */
};

/* Fills in the entry's memory, room, keeping and region. */
void gres_find_keeping(struct pool *pool, const struct drivers *drivers,
                       const struct controllers *controllers, struct gres *gres);

/* "dmem", "driver", "watch" or "none". */
const char *keeping_name(enum keeping keeping);
