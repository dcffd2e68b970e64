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
    int64_t free;             /* whole ones: a GPU with a share on it is not */
    const struct gres *rival; /* held, and on the same device: a GPU against its shards */
};

/* One for each entry of the inventory. `rest` gets what grants hold that is not in it. */
struct occupancy *occupancy_list(struct pool *pool, const struct inventory *inventory,
                                 const struct all_records *records, struct shares *rest);

/* Whether leases have the GPU by --gpu-mem. */
bool is_held_in_shares(const struct occupancy *occupancy);

/* How many of the entry the holder has: of a GPU, a share is its fraction. */
double share_count(const struct share *share);

/* The largest --gpu-mem whose limit is within these bytes; 0 if there is none. */
int64_t share_fitting(int64_t room);

/* "gpu 2", or "tape" for one that has only a count. */
const char *gres_label(struct pool *pool, const struct gres *gres);
