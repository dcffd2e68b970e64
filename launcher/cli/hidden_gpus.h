/* The variables by which a process would miss GPUs that it can open. Pure. */
#pragma once

#include "launcher/inventory/inventory.h"

struct hiding {
    const char *variable, *value;
    struct idset gpus;
    bool counts_wrongly; /* it has a number that no GPU has, such as a node-wide one */
};

struct hidings {
    struct hiding *at;
    size_t n;
};

/* `open` is all that the drivers see, in their order. Only the loss of a `wanted` GPU counts. */
struct hidings hidings_find(struct pool *pool, const struct gres_list *open,
                            const struct idset *wanted, const char *const *environment);
