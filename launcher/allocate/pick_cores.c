#include "launcher/allocate/pick_cores.h"

struct idset cores_unbound(const struct inventory *inventory)
{
    struct idset cores = topology_all_cores(&inventory->topology);

    EACH (gres, inventory->gres.at, inventory->gres.n)
        cores = idset_without(&cores, &gres->cores);
    return cores;
}

static struct idset first_of_each_socket(const struct topology *topology, int64_t count)
{
    struct idset cores = {0};

    for (size_t core = 0; core < topology->n_cores; core++)
        if ((int64_t)core < count ||
            topology->cores[core - (size_t)count].socket != topology->cores[core].socket)
            idset_add(&cores, (int)core);
    return cores;
}

struct idset cores_kept(const struct inventory *inventory, const struct setting *shared_cores)
{
    struct idset all = topology_all_cores(&inventory->topology), kept = {0};
    struct error checked_before;

    if (shared_cores->value > 0)
        kept = first_of_each_socket(&inventory->topology, shared_cores->value);
    else if (shared_cores->value == SHARED_UNBOUND)
        kept = cores_unbound(inventory);
    else if (shared_cores->value == SHARED_LIST)
        (void)idset_parse(shared_cores->text, &kept, &checked_before);
    return idset_common(&kept, &all);
}

struct idset cores_free(const struct ledger *ledger)
{
    struct idset cores = {0}, online = topology_online_cores(&ledger->inventory->topology);

    EACH_ID (core, &online)
        if (!ledger->core_users[core] && !idset_has(&ledger->kept, core))
            idset_add(&cores, core);
    return cores;
}

struct idset cores_shared(const struct ledger *ledger, enum source source)
{
    /* A scheduler that picks the cores tells us only which of them it leaves alone. */
    bool picks = scheduler_info(source)->picks_gres;
    struct idset all = topology_online_cores(&ledger->inventory->topology), first = {0};
    struct idset kept = idset_common(&ledger->kept, &all);
    struct idset cores =
        picks ? idset_common(&ledger->inventory->reserved_cores, &all) : cores_free(ledger);

    if (!idset_empty(&kept))
        return kept;
    if (!idset_empty(&cores))
        return cores;
    idset_add(&first, idset_next(&all, 0));
    return picks ? all : first;
}

static struct idset bound_within(const struct gres *gres, const struct idset *leasable)
{
    return idset_empty(&gres->cores) ? *leasable : idset_common(&gres->cores, leasable);
}

/* The GRES's part of its bound cores, divided among all the GRES that are bound to them. */
static double even_share(const struct gres_list *list, const struct gres *gres,
                         const struct idset *leasable)
{
    struct idset bound = bound_within(gres, leasable);
    int rivals = 0;

    /* An FPGA or a NIC does not halve the share of the GPUs beside it. */
    EACH (other, list->at, list->n)
        rivals += other->index != NO_INDEX && !gres_is_shared(other) &&
                  gres_is_gpu(other) >= gres_is_gpu(gres) &&
                  (idset_empty(&other->cores) || idset_overlap(&other->cores, &bound));
    return (double)idset_count(&bound) / (double)max_of(rivals, 1);
}

/* Adds the least used of the cores, until `wanted` CPUs or `most` more cores are there. */
static void add_cores(const struct ledger *ledger, const struct idset *from, int wanted, int most,
                      struct idset *cores)
{
    const struct topology *topology = &ledger->inventory->topology;
    struct idset cpus = topology_cpus_of(topology, cores), left = idset_without(from, cores);

    for (; most > 0 && idset_count(&cpus) < wanted && !idset_empty(&left); most--) {
        int best = idset_next(&left, 0);
        EACH_ID (core, &left)
            if (ledger->core_users[core] < ledger->core_users[best])
                best = core;
        idset_add(cores, best);
        idset_remove(&left, best);
        idset_merge(&cpus, &topology->cores[best].cpus);
    }
}

/* Each GRES adds its share from its own free cores; fractions carry over to the next. */
static void add_shares(const struct ledger *ledger, const struct idset *leasable,
                       const struct idset *unused, int wanted, struct allocation *allocation)
{
    const struct gres_list *list = &ledger->inventory->gres;
    double due = 0;

    for (size_t i = 0; i < list->n; i++) {
        const struct gres *gres = &list->at[i];
        if (!allocation->counts[i] || gres->index == NO_INDEX)
            continue;
        struct idset own = bound_within(gres, unused);
        struct gres held = gres_held(gres, allocation->counts[i], allocation->gpu_share);
        due += even_share(list, gres, leasable) * gres_fraction(&held);
        int owed = (int)(due + 1e-9) - idset_count(&allocation->cores);
        add_cores(ledger, &own, wanted,
                  idset_overlap(&own, &allocation->cores) ? owed : (int)max_of(owed, 1),
                  &allocation->cores);
    }
}

bool cores_pick(const struct ledger *ledger, const struct demand *demand,
                struct allocation *allocation)
{
    const struct inventory *inventory = ledger->inventory;
    struct idset all = topology_online_cores(&inventory->topology),
                 leasable = idset_without(&all, &ledger->kept);
    struct idset usable = idset_without(&leasable, &ledger->cores_awaited);
    struct idset unheld = cores_free(ledger), unused = idset_common(&unheld, &usable);
    struct idset bound = {0}, *cores = &allocation->cores;
    bool enforce = demand->binding == BINDING_ENFORCE, has_device = false;
    int wanted = (int)max_of(demand->cpus, 1);

    for (size_t i = 0; i < inventory->gres.n; i++) {
        struct idset own = bound_within(&inventory->gres.at[i], &usable);
        if (!allocation->counts[i] || inventory->gres.at[i].index == NO_INDEX)
            continue;
        has_device = true;
        idset_merge(&bound, &own);
    }
    if (!has_device && !demand->cpus)
        return true;
    if (idset_empty(&usable) && !idset_empty(&leasable))
        return false;
    if (!has_device)
        bound = usable;

    struct idset unused_bound = idset_common(&unused, &bound);
    if (demand->binding != BINDING_DISABLE || !demand->cpus) {
        add_shares(ledger, &leasable, &unused, demand->cpus ? wanted : IDSET_SIZE, allocation);
        add_cores(ledger, &unused_bound, wanted, IDSET_SIZE, cores);
    }
    /* A job keeps to its GPU's cores even if it must share them; a lease would rather be alone. */
    if (demand->cpus_may_share && idset_empty(cores))
        add_cores(ledger, &bound, wanted, IDSET_SIZE, cores);
    if (!enforce)
        add_cores(ledger, &unused, wanted, IDSET_SIZE, cores);

    bool may_share = !enforce && (demand->cpus_may_share || !demand->cpus);
    if (may_share) {
        add_cores(ledger, &bound, wanted, IDSET_SIZE, cores);
        add_cores(ledger, &usable, wanted, IDSET_SIZE, cores);
    }
    struct idset cpus = topology_cpus_of(&inventory->topology, cores);
    allocation->unbound = demand->binding != BINDING_DISABLE && !idset_within(cores, &bound);
    return may_share || idset_count(&cpus) >= wanted;
}
