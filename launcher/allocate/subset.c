#include "launcher/allocate/subset.h"

#include "launcher/util/fatal_pool.h"

void grant_subset_for_step(struct pool *pool, struct grant *grant, const struct idset *gpus,
                           const struct idset *cpus)
{
    struct idset common = idset_common(&grant->cpus, cpus);
    struct grant part = {0};

    EACH (gres, grant->gres, grant->n_gres)
        if (!gres_is_gpu(gres) || idset_has(gpus, gres->index))
            grant_take(pool, &part, gres, gres->count);
    grant->gres = part.gres;
    grant->n_gres = part.n_gres;
    if (!idset_empty(&common))
        grant->cpus = common;
}

/* Exactly the number asked for, as the grant may hold single threads of a core. */
static struct idset first_cpus(const struct idset *preferred, const struct idset *all, int count)
{
    struct idset cpus = {0};

    EACH_ID (cpu, preferred)
        if (idset_has(all, cpu) && idset_count(&cpus) < count)
            idset_add(&cpus, cpu);
    EACH_ID (cpu, all)
        if (idset_count(&cpus) < count)
            idset_add(&cpus, cpu);
    return cpus;
}

int grant_subset(struct pool *pool, const struct inventory *inventory, struct grant *grant,
                 const struct request *request, struct error *error)
{
    struct inventory within = {.topology = inventory->topology,
                               .gres = {grant->gres, grant->n_gres}};
    struct ledger ledger = ledger_new(pool, &within);
    struct allocation allocation;
    struct grant part = {0};
    struct demand demand;

    int r = demand_of_request(pool, request, &demand, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < grant->n_gres; i++)
        ledger.closed[i] = grant->gres[i].withheld;
    demand.cpus_may_share = true;
    demand.binding = BINDING_PREFER;
    if (allocate(pool, &ledger, &demand, &allocation) != SHORT_OF_NOTHING ||
        request->cpus > idset_count(&grant->cpus) ||
        (grant->memory && request->memory > grant->memory))
        return fail(error, ENODEV, "a request can only narrow what you hold, which is %s",
                    grant_describe(pool, grant, time(NULL)));

    allocation_fill(pool, &within, &allocation, &part);
    if (request_names_gres(request)) {
        grant->gres = part.gres;
        grant->n_gres = part.n_gres;
    }
    if (request->cpus)
        grant->cpus = first_cpus(&part.cpus, &grant->cpus, request->cpus);
    if (request->memory)
        grant->memory = request->memory;
    return 0;
}

static bool has_gres_of(const struct grant *part, const struct grant *picked)
{
    EACH (own, part->gres, part->n_gres)
        EACH (gres, picked->gres, picked->n_gres)
            if (gres_same(own, gres))
                return true;
    return false;
}

int grant_subset_of_sum(struct pool *pool, const struct inventory *inventory,
                        const struct holdings *holdings, struct grant *sum,
                        const struct request *request, struct error *error)
{
    struct strv ids = split(pool, sum->id, ",");
    struct grant needed = {0};

    int r = grant_subset(pool, inventory, sum, request, error);
    if (r < 0 || ids.n == 1)
        return r;
    EACH (part, holdings->grants, holdings->n_grants) {
        /* The sum has only this run's part of its reservation. */
        if (strv_has(&ids, part->id) && part->within)
            return 0;
        if (strv_has(&ids, part->id) && has_gres_of(part, sum))
            grant_merge(pool, &needed, part);
    }
    if (needed.id && grant_subset(pool, inventory, &needed, request, error) >= 0)
        *sum = needed;
    return 0;
}
