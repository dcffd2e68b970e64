/* How much of a GPU's memory is leased, used and free, and what keeps its shares. Pure. */
#pragma once

#include "launcher/show/occupancy.h"
#include "launcher/state/usage.h"

/* What holds a share to its limit. The first four are those of enum keeping. */
enum way {
    WAY_NONE = KEPT_BY_NOTHING,
    WAY_WATCH = KEPT_BY_WATCH,
    WAY_DRIVER = KEPT_BY_DRIVER,
    WAY_DMEM = KEPT_BY_DMEM,
    WAY_ADVISORY,
    WAY_SCHEDULER,
};

extern const char *const way_names[];

/* What the node makes of the ways that its GPUs have. */
struct share_rules {
    bool by_scheduler;
    bool advisory;   /* GpuMemory=advisory */
    bool unenforced; /* Mode=audit, or not set up */
};

struct share_rules share_rules_of(const struct view *view);
enum way way_of(struct share_rules rules, const struct gres *gpu);

/* A lease's --gpu-mem or shards on one GPU. */
struct budget_share {
    const struct grant *lease;
    int64_t size, limit;
    int64_t used; /* -1 if unknown */
    int64_t over; /* by how much that is above the limit */
    enum way way; /* the watch, where its cap did not take */
};

/* In bytes. */
struct budget {
    const struct gres *gpu;
    int64_t size;    /* 0 if unknown, or if the entry is no GPU; the rest is then empty */
    int64_t usable;  /* the size, less what the driver keeps */
    int64_t leased;  /* the limits of its shares; or its size, if it is held whole */
    int64_t used;    /* -1 if unknown */
    int64_t outside; /* the part of that for which nobody has a lease */
    int64_t free;    /* neither leased nor used */
    int64_t fits;    /* the largest --gpu-mem that it has room for now */
    enum way way;
    struct budget_share *shares;
    size_t n_shares;
};

struct budget_facts {
    const struct occupancy *list; /* the whole inventory's */
    size_t n;
    const struct usage *usage;
    struct share_rules rules;
};

/* `gpu` is one of the list. A closed one is out of service, or open without a grant. */
struct budget budget_of(struct pool *pool, const struct budget_facts *facts,
                        const struct occupancy *gpu, bool is_closed);

/* The largest --gpu-mem that the GPU takes when nobody has it; 0 if it takes none. */
int64_t most_share_of(struct share_rules rules, const struct gres *gpu);
