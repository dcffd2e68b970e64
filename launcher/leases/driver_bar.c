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

const char *why_sizes_are_awaited(const struct view *view, const struct request *request)
{
    const struct gres_list *list = &view->inventory.gres;

    EACH (gres, list->at, request->gpu_share || request->least_gpu_memory ? list->n : 0) {
        if (!gres_is_gpu(gres) || gres->memory)
            continue;
        struct drivers drivers = view_drivers_known(view);
        if (view->inventory.identity != drivers_identity(view->pool, &drivers))
            return "the GPUs' sizes are being read";
        return or_else(view->drivers.silence, or_else(drivers.silence, drivers.fault));
    }
    return NULL;
}

const char *driver_bar(struct view *view, const struct ticket *ticket, bool *look_again)
{
    const struct inventory *inventory = &view->inventory;
    const struct drivers *drivers = &view->drivers;

    if (inventory_is_blank(inventory))
        return request_names_gres(&ticket->request) ? inventory->awaits : NULL;
    const char *sizes = why_sizes_are_awaited(view, &ticket->request);
    if (sizes)
        return sizes;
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
