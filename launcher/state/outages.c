#include "launcher/state/outages.h"

#include "launcher/allocate/allocate.h"
#include "launcher/inventory/devices.h"

const char *const outage_names[] = {"in service", "drained",  "lost", "missing",
                                    "sick",       "unusable", NULL};

struct outage outage_by_fault(struct pool *pool, const struct drivers *drivers,
                              const struct gres *gres)
{
    if (drivers_fault_for(drivers, gres))
        return (struct outage){OUTAGE_UNUSABLE, drivers->fault, 0};
    if (drivers_have_lost(drivers, gres))
        return (struct outage){OUTAGE_LOST, "its driver cannot reach it", 0};
    const char *sickness = drivers_card_of(drivers, gres).sickness;
    if (sickness)
        return (struct outage){OUTAGE_SICK, sickness, 0};
    EACH (file, gres->files.at, gres->n_named)
        if (device_is_missing(*file))
            return (struct outage){OUTAGE_MISSING, pool_printf(pool, "there is no %s", *file), 0};
    return (struct outage){0};
}

static struct outage own_outage(const struct view *view, const struct drains *drains,
                                const struct drivers *drivers, const struct gres *gres)
{
    if (drains->unknown && gres->files.n)
        return (struct outage){
            OUTAGE_DRAINED,
            pool_printf(view->pool, "the drains are not known: %s", drains->unknown), 0};
    EACH (drain, drains->at, drains->n)
        if (drain_is_of(drain, &view->inventory.gres, gres))
            return (struct outage){OUTAGE_DRAINED, drain->reason, drain->since};
    return outage_by_fault(view->pool, drivers, gres);
}

struct outage *outages_find(const struct view *view)
{
    const struct gres_list *list = &view->inventory.gres;
    struct outage *outages = pool_alloc(view->pool, list->n, sizeof(*outages));
    struct drivers drivers = view_drivers_known(view);
    struct drains drains = drains_load(view);

    for (size_t i = 0; i < list->n; i++)
        outages[i] = own_outage(view, &drains, &drivers, &list->at[i]);
    /* A GPU and its shards are one device. */
    for (size_t i = 0; i < list->n; i++)
        for (size_t j = 0; outages[i].kind == OUTAGE_DRAINED && j < list->n; j++)
            if (!outages[j].kind && gres_overlap(&list->at[i], &list->at[j]))
                outages[j] = outages[i];
    return outages;
}

const char *outage_describe(struct pool *pool, const struct gres *gres, const struct outage *outage)
{
    return pool_printf(pool, "%s %d is %s: %s", gres->name, gres->index, outage_names[outage->kind],
                       outage->reason);
}

void ledger_close_outages(struct ledger *ledger, const struct outage *outages)
{
    for (size_t i = 0; i < ledger->inventory->gres.n; i++)
        ledger->closed[i] |= outages[i].kind != IN_SERVICE;
}

const char *outages_prevent(struct pool *pool, const struct ledger *ledger,
                            const struct outage *outages, const struct demand *demand)
{
    const struct gres_list *list = &ledger->inventory->gres;
    struct ledger idle = ledger_new(pool, ledger->inventory);
    struct demand unlimited = *demand;
    struct allocation unused;

    unlimited.quota = (struct wants){0};
    ledger_close_outages(&idle, outages);
    for (size_t i = 0; i < list->n; i++)
        EACH (want, demand->wants.at, outages[i].kind ? demand->wants.n : 0)
            if (demand_fits(list, demand, want, &list->at[i]))
                return allocate(pool, &idle, &unlimited, &unused) == SHORT_OF_GRES
                           ? outage_describe(pool, &list->at[i], &outages[i])
                           : NULL;
    return NULL;
}
