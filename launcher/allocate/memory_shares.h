/* How the node's memory is divided among users. Pure. */
#pragma once

#include "launcher/inventory/inventory.h"
#include "pam_gres/grant/store.h"

/* A lease's --mem, or else the part of `total` that its GPUs make up. */
int64_t memory_share(const struct inventory *inventory, const struct grant *lease, int64_t total);

/*
 * The share of each of these leases. Only --mem is booked, so together they can exceed the total.
 * If they are to be `fitted` into it, each gets no more than the earlier leases have left.
 */
int64_t *memory_shares(struct pool *pool, const struct inventory *inventory,
                       const struct grant *leases, size_t count, int64_t total, bool fitted);

/* What the policy gives a user outside the jobs, in bytes; 0 where it sets no limit. */
struct memory_terms {
    int64_t login, shared;
};

/*
 * The fence's memory limit: for each grant what a login may have in it, or the most that one of its
 * scopes may; and the shared memory beside the shared cores. A lease without a limit adds its share
 * to the shared memory. 0 if a term has no limit. A grant that is ending still counts.
 */
int64_t fence_memory(const struct inventory *inventory, const struct holdings *holdings,
                     const struct scopes *scopes, bool has_shared, struct memory_terms terms);

/*
 * The limit to set now, on the way from `old` to `wanted`. While more than `wanted` is in use and
 * cannot be reclaimed, or the logins of ended grants hold a `leftover`, lowering it all the way
 * would kill work that has a grant.
 */
int64_t fence_memory_step(int64_t old, int64_t wanted, int64_t in_use, int64_t leftover);
