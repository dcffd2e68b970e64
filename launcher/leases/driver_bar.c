#include "launcher/leases/driver_bar.h"

#include "launcher/allocate/ledger.h"

bool may_want_a_gpu(struct view *view, const struct request *request)
{
    struct demand demand = {0};

    (void)demand_of_request(view->pool, request, &demand, &(struct error){0});
    /* Whatever its type: the GPU may have come back from MIG mode since the last answer. */
    EACH (want, demand.wants.at, demand.wants.n)
        if (streq(want->name, "gpu") || gres_name_is_shared(want->name))
            return true;
    return false;
}

const char *driver_bar(struct view *view, const struct ticket *ticket, bool *look_again)
{
    const struct inventory *inventory = &view->inventory;
    const struct drivers *drivers = &view->drivers;

    if (inventory_is_blank(inventory))
        return ticket->request.gres || !idset_empty(&ticket->request.indexes) ? inventory->awaits
                                                                              : NULL;
    if ((!inventory->awaits && !drivers->silence) || !may_want_a_gpu(view, &ticket->request))
        return NULL;
    /* A driver that is just back may have other numbers than the inventory and the fences. */
    if (!drivers->silence)
        return drivers->fault ? NULL : inventory->awaits;
    /* Nobody would see a submitted run hang, or one after another fail. */
    if (!KIND(ticket)->supervised || (!drivers->hangs && !drivers->doubted))
        return NULL;
    *look_again |= !drivers->hangs;
    return drivers->hangs
               ? "the GPU driver hangs"
               : "a run has failed, and the driver has yet to say that the GPUs are well";
}
