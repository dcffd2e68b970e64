/* Words for requests by GPU memory. Pure. */
#pragma once

#include "launcher/allocate/ledger.h"

/* What follows the GRES of a request: " --gpu-mem=8G", " --min-gpu-mem=40G", both, or "". */
const char *gpu_memory_asked(struct pool *pool, int64_t share, int64_t least);

/* The sizes that the node's GPUs have, for a demand that none of them can meet. */
const char *gpu_sizes_explain(struct pool *pool, const struct inventory *inventory,
                              const struct demand *demand);

/* The most that --gpu-mem can have of the entry; 0 if it is too small or of unknown size. */
int64_t largest_share(const struct gres *gpu);
