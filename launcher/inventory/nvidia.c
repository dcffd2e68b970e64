#include "launcher/inventory/nvidia.h"

#include "launcher/inventory/driver_files.h"
#include "launcher/inventory/nvml.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

static struct driver_gpu *find_file(const struct drivers *drivers, const char *file)
{
    EACH (gpu, drivers->gpus, drivers->n_gpus)
        if (streq(gpu->file, file))
            return gpu;
    return NULL;
}

static void add_slice(struct discovery *discovery, const struct driver_gpu *card,
                      const char *instance)
{
    struct pool *pool = discovery->pool;
    const char *gi = pool_strndup(pool, instance, strcspn(instance, "/"));
    const char *gi_file = nvidia_capability(pool, discovery->root, card->minor, gi),
               *ci_file = nvidia_capability(pool, discovery->root, card->minor, instance);
    const struct driver_gpu *named = find_file(&discovery->drivers, ci_file);

    if (!gi_file || !ci_file)
        return;
    if (named && !streq(instance, pool_printf(pool, "gi%u/ci%u", named->gpu_instance,
                                              named->compute_instance)))
        named = NULL;

    const char *profile = named && named->name ? strstr(named->name, "MIG ") : NULL;
    struct gres *slice =
        discovery_add(discovery, profile ? profile + strlen("MIG ") : "mig", card->pci, ENV_NVIDIA);
    strv_add(pool, &slice->files, card->file);
    strv_add(pool, &slice->files, gi_file);
    strv_add(pool, &slice->files, ci_file);
    slice->n_named = 3;
    if (named)
        slice->uuid = named->uuid;
    else if (card->uuid)
        slice->uuid = pool_printf(pool, "MIG-%s/%s/%s", card->uuid, gi + strlen("gi"),
                                  instance + strlen(gi) + strlen("/ci"));
}

static void add_card(struct discovery *discovery, const struct driver_gpu *card)
{
    struct pool *pool = discovery->pool;
    struct strv instances =
        nvidia_instances(pool, discovery->root, pool_printf(pool, "gpu%u", card->minor));
    struct strv *files = &discovery->unowned;

    EACH_STRING (instance, instances)
        add_slice(discovery, card, *instance);
    if (!instances.n && !card->mig_enabled) {
        struct gres *whole =
            discovery_add(discovery, or_else(card->name, "nvidia"), card->pci, ENV_NVIDIA);
        whole->uuid = card->uuid;
        whole->n_named = 1;
        files = &whole->files;
    }
    if (!instances.n)
        strv_add(pool, files, card->file);
    discovery_add_drm_nodes(discovery, pool_printf(pool, "/sys/bus/pci/devices/%s/drm", card->pci),
                            files);
}

/* False for a card that the driver excludes. The file takes the driver's lock, so it can hang. */
static bool read_card(struct pool *pool, const char *root, const char *address,
                      struct driver_gpu *ret)
{
    const char *facts = file_value(pool, NVIDIA_PROC "/gpus/%s/information", root, address);
    const char *uuid = driver_field(pool, facts, "GPU UUID");
    int64_t minor;

    if (strcaseeq(driver_field(pool, facts, "GPU Excluded"), "Yes") ||
        !parse_number(driver_field(pool, facts, "Device Minor"), NVIDIA_LAST_GPU_MINOR, &minor))
        return false;
    *ret = (struct driver_gpu){
        .file = pool_printf(pool, "/dev/nvidia%d", (int)minor),
        .name = driver_field(pool, facts, "Model"),
        /* The driver prints question marks until it has read the UUID. */
        .uuid = uuid && !strchr(uuid, '?') ? uuid : NULL,
        .pci = address,
        .minor = (unsigned)minor,
        .load = -1,
    };
    return true;
}

/* A card that NVML no longer reaches stays what it was, so that no GRES changes its index. */
static void add_unreached(struct pool *pool, const struct driver_gpu *card,
                          const struct drivers *last, struct drivers *drivers)
{
    const struct driver_gpu *was = find_file(last, card->file);
    bool same = was && streq(was->pci, card->pci);
    struct driver_gpu *added = PUSH(pool, drivers->gpus, drivers->n_gpus);

    *added = same ? *was : *card;
    added->lost |= drivers->complete;
    EACH (slice, last->gpus, same ? last->n_gpus : 0)
        if (slice->is_slice && slice->minor == card->minor)
            *PUSH(pool, drivers->gpus, drivers->n_gpus) = *slice;
}

void nvidia_query(struct pool *pool, const char *root, const char *library,
                  const struct drivers *last, struct drivers *drivers)
{
    struct strv addresses = names_in(pool, NVIDIA_PROC "/gpus", root);
    struct driver_gpu card;

    /* Where the driver is not loaded, NVML would try to load it. */
    if (addresses.n)
        nvml_query(pool, root, library, drivers);
    EACH_STRING (address, addresses) {
        if (!read_card(pool, root, *address, &card))
            continue;
        struct driver_gpu *reached = find_file(drivers, card.file);
        if (!reached) {
            add_unreached(pool, &card, last, drivers);
            continue;
        }
        reached->pci = card.pci;
        reached->name = or_else(reached->name, card.name);
        reached->uuid = or_else(reached->uuid, card.uuid);
    }
}

void discover_nvidia(struct discovery *discovery)
{
    struct strv addresses = names_in(discovery->pool, NVIDIA_PROC "/gpus", discovery->root);

    EACH_STRING (address, addresses) {
        struct driver_gpu card = {0};
        EACH (known, discovery->drivers.gpus, discovery->drivers.n_gpus)
            card = streq(known->pci, *address) ? *known : card;
        if (card.file || (!discovery->drivers.silence &&
                          read_card(discovery->pool, discovery->root, *address, &card)))
            add_card(discovery, &card);
    }
}
