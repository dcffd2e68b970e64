/* The unit properties that confine a scope or a slice. */
#pragma once

#include "pam_gres/grant/store.h"

struct limits {
    struct strv devices; /* DeviceAllow=, under DevicePolicy=strict; none: no filter */
    struct idset cpus;   /* AllowedCPUs=; empty: those of the parent */
    int64_t memory;      /* MemoryMax=; 0: no limit */
};

/* systemd has only an allow-list: all that is no GRES, and then these GRES files by number. */
int limits_allow(struct pool *pool, const struct node *node, const struct strv *files,
                 struct limits *limits);

/* A scope without a grant gets no limit but its memory: the fence holds it. */
int limits_of_scope(struct pool *pool, const struct node *node, const struct scope *scope,
                    struct limits *ret);

/* The union of the grants that are not ending; the shared cores too if asked for or needed. */
int fence_compute(struct pool *pool, const struct node *node, const struct holdings *holdings,
                  bool with_shared, struct fence *ret);

/* What the policy gives a user outside the jobs, in bytes; 0 where it sets no limit. */
struct memory_terms {
    int64_t login, shared;
};

/*
 * The fence's memory limit: for each grant what a login may have in it, or the most that one of its
 * scopes may; and the shared memory beside the shared cores. 0 if any of those has no limit. A
 * grant that is ending still counts.
 */
int64_t fence_memory(const struct holdings *holdings, const struct scopes *scopes, bool has_shared,
                     struct memory_terms terms);

/*
 * The limit to set now, on the way from `old` to `wanted`. While more than `wanted` is in use and
 * cannot be reclaimed, or the logins of ended grants hold a `leftover`, lowering it all the way
 * would kill work that has a grant.
 */
int64_t fence_memory_step(int64_t old, int64_t wanted, int64_t in_use, int64_t leftover);

/* Whether the fence was made from the node as it is now. */
bool fence_is_current(const struct fence *fence, const struct node *node);

/* Keeps this process on the CPUs until it chooses otherwise. Returns -1 with errno on failure. */
int process_pin(const struct idset *cpus);
