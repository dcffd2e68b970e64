#include "launcher/allocate/ledger.h"

struct ledger ledger_new(struct pool *pool, const struct inventory *inventory)
{
    return (struct ledger){
        .inventory = inventory,
        .used = pool_alloc(pool, inventory->gres.n, sizeof(int64_t)),
        .closed = pool_alloc(pool, inventory->gres.n, sizeof(bool)),
        .core_users = pool_alloc(pool, inventory->topology.n_cores, sizeof(int)),
        .memory_free = node_memory(inventory),
    };
}

struct ledger ledger_copy(struct pool *pool, const struct ledger *ledger)
{
    const struct inventory *inventory = ledger->inventory;
    struct ledger copy = ledger_new(pool, inventory);

    memcpy(copy.used, ledger->used, inventory->gres.n * sizeof(*copy.used));
    memcpy(copy.closed, ledger->closed, inventory->gres.n * sizeof(*copy.closed));
    memcpy(copy.core_users, ledger->core_users,
           inventory->topology.n_cores * sizeof(*copy.core_users));
    copy.kept = ledger->kept;
    copy.cores_awaited = ledger->cores_awaited;
    copy.memory_free = ledger->memory_free;
    copy.memory_awaited = ledger->memory_awaited;
    return copy;
}

void ledger_book(struct ledger *ledger, const struct grant *grant)
{
    struct idset cores = topology_cores_of(&ledger->inventory->topology, &grant->cpus);
    const struct gres_list *list = &ledger->inventory->gres;

    EACH (gres, grant->gres, grant->n_gres) {
        int position = gres->withheld ? -1 : inventory_position(ledger->inventory, gres);
        if (position >= 0 && !gres->no_consume)
            ledger->used[position] += gres->count;
        for (size_t i = 0; i < list->n; i++)
            ledger->closed[i] |= inventory_entry_collides(ledger->inventory, &list->at[i], gres);
    }
    EACH_ID (core, &cores)
        ledger->core_users[core]++;
    ledger->memory_free -= grant->memory;
}

int demand_of_request(struct pool *pool, const struct request *request, struct demand *ret,
                      struct error *error)
{
    int n_indexes = idset_count(&request->indexes);

    *ret = (struct demand){.indexes = request->indexes,
                           .cpus = request->cpus,
                           .memory = request->memory,
                           .binding = request->binding};
    if (request->cpus < 0 || request->memory < 0 || request->time < 0)
        return fail(error, EINVAL, "a request cannot be for less than nothing");

    int r =
        wants_parse(pool, or_else(request->gres, n_indexes ? "gpu" : "none:0"), &ret->wants, error);
    if (r < 0 || !n_indexes)
        return r;
    if (ret->wants.at[0].count != 1 && ret->wants.at[0].count != n_indexes &&
        !gres_name_is_shared(ret->wants.at[0].name))
        return fail(error, EINVAL, "--index names %d GRES, and the request another number",
                    n_indexes);
    if (!gres_name_is_shared(ret->wants.at[0].name))
        ret->wants.at[0].count = n_indexes;
    return 0;
}

bool want_matches(const struct gres_list *list, const struct want *want, const struct gres *gres)
{
    if (!strcaseeq(want->name, gres->name))
        return false;
    if (!want->type || strcaseeq(want->type, gres->type))
        return true;
    if (!gres->type || !strcasestr(gres->type, want->type))
        return false;
    EACH (other, list->at, list->n)
        if (strcaseeq(want->name, other->name) && strcaseeq(want->type, other->type))
            return false;
    return true;
}

bool demand_fits(const struct gres_list *list, const struct demand *demand, const struct want *want,
                 const struct gres *gres)
{
    bool by_index = want == demand->wants.at && !idset_empty(&demand->indexes);
    return want->count && (!by_index || idset_has(&demand->indexes, gres->index)) &&
           want_matches(list, want, gres);
}

void ledger_await(struct ledger *ledger, const struct demand *demand, enum shortage shortage)
{
    const struct gres_list *list = &ledger->inventory->gres;
    struct idset gpus = {0}, bound = {0}, all = topology_all_cores(&ledger->inventory->topology);

    for (size_t i = 0; i < list->n; i++) {
        EACH (want, demand->wants.at, demand->wants.n) {
            if (!demand_fits(list, demand, want, &list->at[i]) || list->at[i].no_consume)
                continue;
            ledger->closed[i] = true;
            idset_add(&gpus, gres_is_gpu(&list->at[i]) ? list->at[i].index : -1);
            if (list->at[i].index != NO_INDEX)
                idset_merge(&bound, idset_empty(&list->at[i].cores) ? &all : &list->at[i].cores);
        }
    }
    ledger->memory_awaited |= shortage == SHORT_OF_MEMORY;
    if (shortage == SHORT_OF_CORES)
        idset_merge(&ledger->cores_awaited,
                    demand->binding == BINDING_ENFORCE && !idset_empty(&bound) ? &bound : &all);
    /* A GPU and its shards are one device. */
    for (size_t i = 0; i < list->n; i++)
        ledger->closed[i] |= gres_is_gpu(&list->at[i]) && idset_has(&gpus, list->at[i].index);
}

bool ledger_awaits_all(const struct ledger *outer, const struct ledger *inner)
{
    for (size_t i = 0; i < outer->inventory->gres.n; i++)
        if (inner->closed[i] && !outer->closed[i])
            return false;
    return idset_within(&inner->cores_awaited, &outer->cores_awaited) &&
           outer->memory_awaited >= inner->memory_awaited;
}

void quota_spend(const struct gres_list *list, struct wants *quota, const struct gres *gres,
                 int64_t count)
{
    EACH (limit, quota->at, quota->n)
        if (want_matches(list, limit, gres))
            limit->count = max_of(limit->count - count, 0);
}
