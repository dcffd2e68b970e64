#include "launcher/allocate/allocate.h"

#include "launcher/allocate/gpu_sizes.h"
#include "launcher/allocate/pick_cores.h"
#include "launcher/allocate/pick_gres.h"
#include "pam_gres/base/quantity.h"

enum shortage allocate(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                       struct allocation *ret)
{
    *ret = (struct allocation){.counts = pick_gres(pool, ledger, demand, demand->quota),
                               .gpu_share = demand->gpu_share};
    if (ret->counts && demand->memory &&
        (demand->memory > ledger->memory_free || ledger->memory_awaited))
        return SHORT_OF_MEMORY;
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
    asked = pool_printf(pool, "%s%s", asked,
                        gpu_memory_asked(pool, demand->gpu_share, demand->least_gpu_memory));

    enum shortage shortage = allocate(pool, &idle, demand, &unused);
    /* Else one request for small shares could keep every GPU from being leased whole. */
    struct demand whole = *demand;
    whole.gpu_share = 0;
    if (!shortage && demand->gpu_share && allocate(pool, &idle, &whole, &unused) == SHORT_OF_QUOTA)
        shortage = SHORT_OF_QUOTA;

    switch (shortage) {
    case SHORT_OF_GRES:
        if (demand->gpu_share || demand->least_gpu_memory)
            return fail(error, ENODEV, "%s can never be met: %s", asked,
                        gpu_sizes_explain(pool, inventory, demand));
        return fail(error, ENODEV, "%s can never be met: %s has %s", asked, inventory->node,
                    inventory->gres.n ? inventory_summary(pool, inventory, false) : "no GRES");
    case SHORT_OF_QUOTA:
        return fail(error, ENODEV, "%s is over your limit of MaxGRES=%s", asked,
                    wants_format(pool, &demand->quota));
    case SHORT_OF_MEMORY:
        return fail(error, ENODEV, "%s of memory can never be had: %s has %s",
                    format_size(pool, demand->memory), inventory->node,
                    format_size(pool, idle.memory_free >> 20 << 20));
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
    *PUSH(pool, grant->gres, grant->n_gres) = gres_held(gres, count, 0);
}

void allocation_fill(struct pool *pool, const struct inventory *inventory,
                     const struct allocation *allocation, struct grant *grant)
{
    for (size_t i = 0; i < inventory->gres.n; i++)
        if (allocation->counts[i])
            *PUSH(pool, grant->gres, grant->n_gres) =
                gres_held(&inventory->gres.at[i], allocation->counts[i], allocation->gpu_share);
    grant->cpus = topology_cpus_of(&inventory->topology, &allocation->cores);
    grant->unbound = allocation->unbound;
}

void lease_settle_shares(struct grant *lease, bool enforced)
{
    EACH (held, lease->gres, lease->n_gres) {
        if (gres_is_shared(held) && strcaseeq(held->name, "shard") && held->room) {
            held->room =
                (int64_t)((double)held->room * (double)held->count / (double)held->capacity) >>
                20 << 20;
            held->share = held->room - min_of(CONTEXT_OVERHEAD, held->room / 2);
        }
        held->capped = held->share && enforced && held->keeping > KEPT_BY_WATCH;
    }
}

bool grant_replace_offline_cores(struct pool *pool, const struct ledger *ledger,
                                 struct grant *grant)
{
    const struct inventory *inventory = ledger->inventory;
    struct idset held = topology_cores_of(&inventory->topology, &grant->cpus);
    struct idset online = topology_online_cores(&inventory->topology);
    struct demand demand = {.cpus = idset_count(&grant->cpus), .cpus_may_share = true};
    struct allocation allocation = {.counts = pool_alloc(pool, inventory->gres.n, sizeof(int64_t))};
    bool picks = scheduler_info(grant->source)->picks_gres;

    if (idset_within(&held, &online) || (picks && idset_overlap(&held, &online)))
        return false;
    EACH (gres, grant->gres, grant->n_gres) {
        int position = inventory_position(inventory, gres);
        if (position >= 0)
            allocation.counts[position] += gres->count;
        allocation.gpu_share = max_of(allocation.gpu_share, gres->share);
    }
    /* Where the scheduler picks the cores, only the shared ones are ours to give. */
    if (!picks)
        (void)cores_pick(ledger, &demand, &allocation);
    grant->cpus = topology_cpus_of(&inventory->topology, &allocation.cores);
    grant->unbound = allocation.unbound;
    return true;
}

struct idset grant_gpus(const struct grant *grant)
{
    struct idset indexes = {0};

    EACH (gres, grant->gres, grant->n_gres)
        if (gres_is_gpu(gres))
            idset_add(&indexes, gres->index);
    return indexes;
}

bool demand_wants_a_device(const struct gres_list *list, const struct demand *demand)
{
    EACH (want, demand->wants.at, demand->wants.n)
        EACH (gres, list->at, list->n)
            if (gres->files.n && want_matches(list, want, gres))
                return true;
    return false;
}
