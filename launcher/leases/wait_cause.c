#include "launcher/leases/wait_cause.h"

#include "launcher/allocate/allocate.h"
#include "launcher/leases/forecast.h"
#include "pam_gres/base/quantity.h"

#define MOST_NAMED 3

static bool is_wanted(const struct inventory *inventory, const struct demand *demand,
                      const struct gres *gres)
{
    EACH (want, demand->wants.at, demand->wants.n)
        if (demand_fits(&inventory->gres, demand, want, gres))
            return true;
    return false;
}

static bool is_in_the_way(const struct inventory *inventory, const struct demand *demand,
                          const struct gres *held)
{
    EACH (entry, inventory->gres.at, inventory->gres.n)
        if ((gres_same(entry, held) || gres_overlap(entry, held)) &&
            is_wanted(inventory, demand, entry))
            return true;
    return false;
}

static struct strv list_obstacles(struct pool *pool, const struct obstacles *in,
                                  const struct ticket *ticket, const struct demand *demand,
                                  bool of_memory)
{
    const struct gres_list *list = &in->inventory->gres;
    struct strv obstacles = {0};

    EACH_GRANT (grant, in->records) {
        bool has_it = of_memory && grant->memory;
        EACH (gres, grant->gres, of_memory || obstacles.n > MOST_NAMED ? 0 : grant->n_gres)
            has_it |= is_in_the_way(in->inventory, demand, gres);
        if (has_it && (!grant->yields || ticket->request.yields))
            strv_add(pool, &obstacles,
                     pool_printf(pool, "%s (%s%s)", grant->user, grant->id,
                                 lease_is_endless(grant) ? ", no end" : ""));
    }
    EACH (stray, in->strays->at, of_memory ? 0 : in->strays->n)
        EACH (gres, list->at, list->n)
            if (stray->uid != ticket->uid && is_wanted(in->inventory, demand, gres) &&
                gres_is_used_through(gres, &stray->files))
                strv_add_new(pool, &obstacles,
                             pool_printf(pool, "process %d (%s) without a lease",
                                         stray->process.id.pid, stray->process.name));
    for (size_t i = 0; !of_memory && demand->gpu_share && i < list->n; i++)
        if (in->unbooked[i] && is_wanted(in->inventory, demand, &list->at[i]))
            strv_add(pool, &obstacles,
                     pool_printf(pool, "work that uses %s of gpu %d beyond any share",
                                 format_size(pool, in->unbooked[i]), list->at[i].index));
    return obstacles;
}

const char *wait_cause(struct pool *pool, const struct obstacles *in, const struct ticket *ticket,
                       const struct demand *demand, enum shortage shortage)
{
    const char *asked = request_describe(pool, &ticket->request);

    if (shortage == SHORT_OF_QUOTA)
        return pool_printf(pool, "%s, until one of your own leases ends (MaxGRES=%s)", asked,
                           ticket->quota);
    if (shortage == SHORT_OF_CORES)
        return pool_printf(pool, "%scores for %s",
                           demand->binding == BINDING_ENFORCE ? "bound " : "", asked);

    if (in->strays->cut_off && demand_wants_a_device(&in->inventory->gres, demand))
        return pool_printf(pool,
                           "%s, as the search for processes that have it open was cut off: %s",
                           asked, in->strays->cut_off);

    struct strv obstacles = list_obstacles(pool, in, ticket, demand, shortage == SHORT_OF_MEMORY);
    bool more = obstacles.n > MOST_NAMED;
    if (!obstacles.n)
        return pool_printf(pool, "%s, which other leases need", asked);
    obstacles.n = more ? MOST_NAMED : obstacles.n;
    return pool_printf(pool, "%s, %s by %s%s", asked,
                       shortage == SHORT_OF_MEMORY ? "as the memory is booked" : "held",
                       strv_join(pool, &obstacles, ", "), more ? " and others" : "");
}
