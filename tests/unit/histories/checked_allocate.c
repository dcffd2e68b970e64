/* Checks each allocation of a history. */
#include "launcher/allocate/allocate.h"
#include "launcher/allocate/pick_cores.h"
#include "tests/unit/histories/dice.h"
#include "tests/unit/support.h"

static void check_gres(const struct demand *demand, const struct grant *grant)
{
    int64_t surplus = 0;

    EACH (gres, grant->gres, grant->n_gres) {
        surplus += gres->count;
        require(idset_empty(&demand->indexes) || idset_has(&demand->indexes, gres->index));
    }
    EACH (want, demand->wants.at, demand->wants.n) {
        int64_t got = 0;
        EACH (gres, grant->gres, grant->n_gres)
            if (streq(gres->name, want->name) && (!want->type || streq(gres->type, want->type)))
                got += gres->count;
        require(got >= want->count);
        surplus -= want->count;
    }
    require(surplus == 0);
}

static void check_cores(const struct ledger *before, const struct demand *demand,
                        const struct grant *grant)
{
    const struct topology *topology = &before->inventory->topology;
    struct idset cores = topology_cores_of(topology, &grant->cpus), bound = {0};
    struct idset whole = topology_cpus_of(topology, &cores), unheld = cores_free(before);
    struct idset usable = idset_without(&unheld, &before->cores_awaited);

    require(idset_equal(&whole, &grant->cpus));
    require(!idset_overlap(&cores, &before->kept));
    require(!idset_overlap(&cores, &before->cores_awaited));
    require(!demand->cpus || idset_count(&cores) == (demand->cpus + 1) / 2);
    /* A core is shared only when none is free, and never one that was asked for. */
    require(idset_within(&cores, &usable) || (idset_empty(&usable) && !demand->cpus));

    EACH (gres, grant->gres, grant->n_gres)
        if (gres->files.n)
            idset_merge(&bound, idset_empty(&gres->cores) ? &cores : &gres->cores);
    if (idset_empty(&bound) || demand->binding == BINDING_DISABLE)
        return;
    require(grant->unbound == !idset_within(&cores, &bound));
    require(!grant->unbound || demand->binding != BINDING_ENFORCE);
}

/* Every allocation that the queue makes, or only weighs, is held against its demand. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(allocate) __wrap_allocate, __real_allocate;
enum shortage __wrap_allocate(struct pool *pool, const struct ledger *ledger,
                              const struct demand *demand, struct allocation *ret)
{
    enum shortage shortage = __real_allocate(pool, ledger, demand, ret);
    struct grant grant = {0};

    if (shortage)
        return shortage;
    allocation_fill(scratch, ledger->inventory, ret, &grant);
    check_gres(demand, &grant);
    check_cores(ledger, demand, &grant);
    return shortage;
}
