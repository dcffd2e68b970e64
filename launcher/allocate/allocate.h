/* Picks GRES and cores for a request. Pure: the caller says what is in use. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/inventory/inventory.h"

/* All or nothing. */
enum shortage allocate(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                       struct allocation *ret);

/* Fails, saying what the node has, if the demand could not be met even on an idle node. */
int demand_check(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                 struct error *error);

/* Puts the allocation's GRES and CPUs in the grant. */
void allocation_fill(struct pool *pool, const struct inventory *inventory,
                     const struct allocation *allocation, struct grant *grant);

/* Gives a new lease's shards their part of the memory, and says which of its shares get a cap. */
void lease_settle_shares(struct grant *lease, bool enforced);

/* Adds `count` of an inventory entry to the grant. */
void grant_take(struct pool *pool, struct grant *grant, const struct gres *gres, int64_t count);

/*
 * Gives other CPUs to a grant that has lost cores to their going offline; the ledger must not have
 * the grant. Returns whether it changed anything.
 */
bool grant_replace_offline_cores(struct pool *pool, const struct ledger *ledger,
                                 struct grant *grant);

/* The indexes of the GPUs that it has, whole or in part. */
struct idset grant_gpus(const struct grant *grant);

bool demand_wants_a_device(const struct gres_list *list, const struct demand *demand);
