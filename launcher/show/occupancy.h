/* Who holds each GRES of the inventory: what `gres status` and `gres topo` draw. Pure. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "launcher/state/all_records.h"

struct share {
    const struct grant *grant;
    const struct gres *held; /* NULL for a grant without GRES */
};

struct shares {
    struct share *at;
    size_t n;
};

struct occupancy {
    const struct gres *gres;
    struct shares shares;
    int64_t free;
    const struct gres *rival; /* held, and on the same device: a GPU against its shards */
};

/* One for each entry of the inventory. `rest` gets what grants hold that is not in it. */
struct occupancy *occupancy_list(struct pool *pool, const struct inventory *inventory,
                                 const struct all_records *records, struct shares *rest);

/* "gpu 2", or "tape" for one that has only a count. */
const char *gres_label(struct pool *pool, const struct gres *gres);
