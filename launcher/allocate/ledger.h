/* What is taken on a node, and what a request demands of it. Pure. */
#pragma once

#include "launcher/inventory/gpu_memory.h"
#include "pam_gres/grant/request.h"

/* What a CUDA context and its libraries take beside a program's own allocations. */
#define CONTEXT_OVERHEAD (INT64_C(768) << 20)
#define LEAST_GPU_SHARE (INT64_C(64) << 20)

/* What is taken. Each array runs parallel to the inventory's GRES, or to its cores. */
struct ledger {
    const struct inventory *inventory;
    int64_t *used;
    bool *closed;  /* not to be had: a stray has it, a grant from an older inventory, or a waiter */
    int64_t *room; /* the bytes of a GPU's memory that are left for shares */
    int *core_users;
    struct idset kept;          /* SharedCores=: never leased */
    struct idset cores_awaited; /* those that an earlier request waits for */
    int64_t memory_free;        /* bytes that no --mem has booked */
    bool memory_awaited;
    const struct ledger *lasting; /* only the shares that have no end; may be NULL */
};

struct demand {
    struct wants wants;
    struct idset indexes; /* if any, the first item takes exactly these */
    int cpus;             /* 0: an even share of the GRES's bound cores */
    int64_t memory;
    int64_t gpu_share;        /* if set, each item named gpu takes this much of a GPU */
    int64_t least_gpu_memory; /* of each GPU */
    bool is_advisory;         /* a share needs no way to keep it */
    bool cpus_may_share;      /* never wait for cores */
    enum binding binding;
    struct wants quota; /* what the user may still take */
};

enum shortage { SHORT_OF_NOTHING, SHORT_OF_GRES, SHORT_OF_QUOTA, SHORT_OF_CORES, SHORT_OF_MEMORY };

struct allocation {
    int64_t *counts; /* parallel to the inventory's GRES */
    int64_t gpu_share;
    struct idset cores;
    bool unbound; /* some cores are not those that the GRES are bound to */
};

struct ledger ledger_new(struct pool *pool, const struct inventory *inventory);

struct ledger ledger_copy(struct pool *pool, const struct ledger *ledger);

void ledger_book(struct ledger *ledger, const struct grant *grant);

/* Keeps from later requests all that this one, which is short, could come to use. */
void ledger_await(struct ledger *ledger, const struct demand *demand, enum shortage shortage);

/* Whether all that is closed or awaited in `inner` is so in `outer`. */
bool ledger_awaits_all(const struct ledger *outer, const struct ledger *inner);

int demand_of_request(struct pool *pool, const struct request *request, struct demand *ret,
                      struct error *error);

/* A type matches exactly; or, if no GRES of the name has that very type, as a part of one. */
bool want_matches(const struct gres_list *list, const struct want *want, const struct gres *gres);

/* Whether the GRES can serve this item of the demand. */
bool demand_fits(const struct gres_list *list, const struct demand *demand, const struct want *want,
                 const struct gres *gres);

/* The entry as a grant would hold it: `count` of it, or of a GPU the share, if that is not 0. */
struct gres gres_held(const struct gres *entry, int64_t count, int64_t gpu_share);

/* Takes what is held off each limit of the quota that covers it. A share counts as its fraction. */
void quota_spend(const struct gres_list *list, struct wants *quota, const struct gres *held);

/* How many times the quota still covers one of this. */
int64_t quota_left(const struct gres_list *list, const struct wants *quota,
                   const struct gres *held);
