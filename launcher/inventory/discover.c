#include "launcher/inventory/discover.h"

#include <stdlib.h>

#include "launcher/inventory/driver_files.h"
#include "launcher/inventory/drm.h"
#include "launcher/inventory/nvidia.h"
#include "launcher/util/fatal_pool.h"

static int compare_gpus(const void *left, const void *right)
{
    const struct gres *a = left, *b = right;
    int order = gres_is_slice(a) - gres_is_slice(b);

    if (!order)
        order = strcmp(or_else(a->pci, "~"), or_else(b->pci, "~"));
    return order ? order : strverscmp(a->files.at[a->n_named - 1], b->files.at[b->n_named - 1]);
}

void discover_gpus(struct discovery *discovery)
{
    struct gres_list *gpus = &discovery->gpus;

    discover_nvidia(discovery);
    discover_amd(discovery);
    discover_other_drm(discovery);
    if (!gpus->n && !discovery->unowned.n)
        *gpus = discovery->integrated;
    if (gpus->n)
        qsort(gpus->at, gpus->n, sizeof(gpus->at[0]), compare_gpus);
    for (size_t i = 0; i < gpus->n; i++)
        gpus->at[i].index = (int)i;
}

static bool is_device_of(const struct gres *found, const struct gres *gres)
{
    for (size_t i = 0; i < gres->n_named; i++)
        if (!strv_has(&found->files, gres->files.at[i]))
            return false;
    return gres->n_named && gres_is_slice(found) == gres_is_slice(gres);
}

static void enrich_from(const struct discovery *discovery, const struct gres_list *list,
                        struct gres *gres)
{
    EACH (found, list->at, list->n) {
        if (!is_device_of(found, gres))
            continue;
        gres->uuid = or_else(found->uuid, gres->uuid);
        gres->pci = found->pci;
        gres->local_cores = found->local_cores;
        if (!gres->cores_configured)
            gres->cores = found->local_cores;
        EACH_STRING (file, found->files)
            if (after_prefix(*file, "/dev/dri/"))
                strv_add_new(discovery->pool, &gres->files, *file);
        return;
    }
}

void discovery_enrich(const struct discovery *discovery, struct gres *gres)
{
    enrich_from(discovery, &discovery->gpus, gres);
    enrich_from(discovery, &discovery->integrated, gres);
}

static uint32_t hash_names(uint32_t stamp, struct strv names)
{
    EACH_STRING (name, names)
        stamp = hash_text(stamp, *name);
    return stamp;
}

uint32_t discovery_stamp(struct pool *pool, const char *root)
{
    struct strv capable = names_in(pool, "%s/proc/driver/nvidia/capabilities", root);
    uint32_t stamp = hash_names(0, names_in(pool, "%s/sys/class/drm", root));

    stamp = hash_names(stamp, names_in(pool, "%s/sys/class/kfd/kfd/topology/nodes", root));
    stamp = hash_names(stamp, names_in(pool, "%s/proc/driver/nvidia/gpus", root));
    EACH_STRING (gpu, capable) {
        struct strv instances = nvidia_instances(pool, root, *gpu);
        struct stat status;
        /* Not by its times, which are those of the kernel's cache. */
        EACH_STRING (instance, instances)
            if (stat(pool_printf(pool, "%s/proc/driver/nvidia/capabilities/%s/mig/%s", root, *gpu,
                                 *instance),
                     &status) == 0)
                stamp = hash_text(stamp, pool_printf(pool, "%s %s %ju", *gpu, *instance,
                                                     (uintmax_t)status.st_ino));
    }
    return stamp;
}
