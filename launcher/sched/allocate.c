#include "launcher/sched/allocate.h"

#include "launcher/sched/cores.h"
#include "launcher/sched/pick.h"

struct ledger ledger_new(struct pool *pool, const struct inventory *inventory)
{
    return (struct ledger){
        .inventory = inventory,
        .used = pool_alloc(pool, inventory->gres.n, sizeof(int64_t)),
        .closed = pool_alloc(pool, inventory->gres.n, sizeof(bool)),
        .core_users = pool_alloc(pool, inventory->topology.n_cores, sizeof(int)),
    };
}

void ledger_book(struct ledger *ledger, const struct grant *grant)
{
    struct idset cores = topology_cores_of(&ledger->inventory->topology, &grant->cpus);

    EACH (gres, grant->gres, grant->n_gres) {
        int position = gres->withheld ? -1 : inventory_position(ledger->inventory, gres);
        if (position >= 0 && !gres->no_consume)
            ledger->used[position] += gres->count;
    }
    EACH_ID (core, &cores)
        ledger->core_users[core]++;
}

int demand_of_request(struct pool *pool, const struct request *request, struct demand *ret,
                      struct error *error)
{
    int n_indexes = idset_count(&request->indexes);

    *ret = (struct demand){
        .indexes = request->indexes, .cpus = request->cpus, .binding = request->binding};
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

    /* A user who is over the quota waits for nobody but that user. */
    if (shortage == SHORT_OF_QUOTA)
        return;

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
    if (shortage == SHORT_OF_CORES)
        idset_merge(&ledger->cores_awaited,
                    demand->binding == BINDING_ENFORCE && !idset_empty(&bound) ? &bound : &all);
    /* A GPU and its shards are one device. */
    for (size_t i = 0; i < list->n; i++)
        ledger->closed[i] |= gres_is_gpu(&list->at[i]) && idset_has(&gpus, list->at[i].index);
}

void quota_spend(const struct gres_list *list, struct wants *quota, const struct gres *gres,
                 int64_t count)
{
    EACH (limit, quota->at, quota->n)
        if (want_matches(list, limit, gres))
            limit->count = max_of(limit->count - count, 0);
}

enum shortage allocate(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                       struct allocation *ret)
{
    *ret = (struct allocation){.counts = pick_gres(pool, ledger, demand, demand->quota)};
    if (ret->counts)
        return cores_pick(ledger, demand, ret) ? SHORT_OF_NOTHING : SHORT_OF_CORES;

    struct ledger idle = ledger_new(pool, ledger->inventory);
    return demand->quota.n && !pick_gres(pool, &idle, demand, demand->quota) &&
                   pick_gres(pool, &idle, demand, (struct wants){0})
               ? SHORT_OF_QUOTA
               : SHORT_OF_GRES;
}

int demand_check(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                 struct error *error)
{
    const struct inventory *inventory = ledger->inventory;
    struct ledger idle = ledger_new(pool, inventory);
    const char *asked = wants_format(pool, &demand->wants);
    struct allocation unused;

    idle.kept = ledger->kept;
    struct idset cores = cores_free(&idle), cpus = topology_cpus_of(&inventory->topology, &cores);
    if (!idset_empty(&demand->indexes))
        asked = pool_printf(pool, "%s at index %s", asked, idset_format(pool, &demand->indexes));

    switch (allocate(pool, &idle, demand, &unused)) {
    case SHORT_OF_GRES:
        return fail(error, ENODEV, "%s can never be met: %s has %s", asked, inventory->node,
                    inventory->gres.n ? inventory_summary(pool, inventory, false) : "no GRES");
    case SHORT_OF_QUOTA:
        return fail(error, ENODEV, "%s is over your limit of MaxGRES=%s", asked,
                    wants_format(pool, &demand->quota));
    case SHORT_OF_CORES:
        return fail(error, ENODEV, "the CPUs can never be had: %s has %d to lease%s",
                    inventory->node, idset_count(&cpus),
                    demand->binding == BINDING_ENFORCE
                        ? ", and too few of them are bound to these GRES"
                        : "");
    default:
        return 0;
    }
}

void grant_take(struct pool *pool, struct grant *grant, const struct gres *gres, int64_t count)
{
    struct gres *held = PUSH(pool, grant->gres, grant->n_gres);

    *held = *gres;
    held->capacity = max_of(gres->capacity, gres->count);
    held->count = count;
}

void allocation_fill(struct pool *pool, const struct inventory *inventory,
                     const struct allocation *allocation, struct grant *grant)
{
    for (size_t i = 0; i < inventory->gres.n; i++)
        if (allocation->counts[i])
            grant_take(pool, grant, &inventory->gres.at[i], allocation->counts[i]);
    grant->cpus = topology_cpus_of(&inventory->topology, &allocation->cores);
    grant->unbound = allocation->unbound;
}
