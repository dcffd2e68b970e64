#include "launcher/inventory/await_driver.h"

#include "launcher/inventory/nvidia.h"

static bool has_card(const struct gres_list *list, const struct gres *gpu)
{
    EACH (other, list->at, list->n)
        if (streq(other->pci, gpu->pci))
            return true;
    return false;
}

static bool has_files(const struct gres_list *list, const struct gres *gpu)
{
    EACH (other, list->at, list->n)
        if (gres_overlap(other, gpu))
            return true;
    return false;
}

const char *driver_loss(const struct discovery *discovery, const struct inventory *last,
                        const struct gres_list *listed)
{
    size_t known = 0, gone = 0;

    /* Only a driver gives a GPU its address. */
    EACH (gpu, last->gres.at, last->gres.n) {
        if (!gpu->pci || !gpu->files.n)
            continue;
        known++;
        gone += !has_card(&discovery->gpus, gpu) && !has_card(&discovery->integrated, gpu) &&
                !strv_has(&discovery->unowned, gpu->files.at[0]) &&
                !(listed && has_files(listed, gpu));
    }
    if (discovery->drivers.fault)
        return gone ? discovery->drivers.fault : NULL;
    return known && gone == known ? "the GPUs' driver shows none of them; load it again, or if "
                                    "they are gone for good, have root run gres inventory --accept"
                                  : NULL;
}

void inventory_await_driver(const struct discovery *discovery, const struct inventory *last,
                            const char *cause, struct inventory *inventory)
{
    const struct gres_conf *conf = &inventory->gres_conf;
    struct strv *closed = &inventory->unowned, possible = {0};

    inventory->awaits = cause;
    inventory->gres = last->gres;
    inventory->gpu_memory = last->gpu_memory;
    inventory->n_gpu_memory = last->n_gpu_memory;
    *closed = last->gres.n ? last->unowned : discovery->unowned;
    if (!last->gres.n || discovery->drivers.silence)
        nvidia_add_possible_files(discovery, &possible);
    EACH_STRING (file, possible)
        if (!gres_list_with_file(&last->gres, *file))
            strv_add_new(discovery->pool, closed, *file);
    if (last->gres.n)
        return;

    EACH (gpu, discovery->gpus.at, discovery_has_cards(discovery) ? discovery->gpus.n : 0)
        strv_add_except(discovery->pool, closed, &gpu->files, closed);
    EACH (record, conf->records, conf->n_records)
        strv_add_except(discovery->pool, closed, &record->gres.files, closed);
}
