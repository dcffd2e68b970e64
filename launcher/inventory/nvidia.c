#include "launcher/inventory/nvidia.h"

#include "launcher/common/grants.h"
#include "launcher/inventory/driver_files.h"
#include "launcher/inventory/health.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define NOT_LOADED \
    "NVIDIA's driver is not loaded; run modprobe nvidia, and if that fails, install the module " \
    "for this kernel"
#define AT_ODDS \
    "NVIDIA's library and its kernel module have different versions, as after an upgrade; " \
    "reboot, or reload the driver"
#define LIBRARY_GONE \
    "NVIDIA's libraries are gone; finish the upgrade of the driver, or install them"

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
static void add_unreached(struct pool *pool, const struct driver_gpu *card, bool needs_reset,
                          const struct drivers *last, struct drivers *drivers)
{
    const struct driver_gpu *was = find_file(last, card->file);
    bool same = was && streq(was->pci, card->pci);
    struct driver_gpu *added = PUSH(pool, drivers->gpus, drivers->n_gpus);

    *added = same ? *was : *card;
    if (drivers->complete) {
        added->lost = !needs_reset;
        added->sickness = needs_reset ? NEEDS_RESET : NULL;
    }
    EACH (slice, last->gpus, same ? last->n_gpus : 0)
        if (slice->is_slice && slice->minor == card->minor)
            *PUSH(pool, drivers->gpus, drivers->n_gpus) = *slice;
}

unsigned nvidia_count_driverless(struct pool *pool, const char *root)
{
    struct strv addresses = names_in(pool, "%s/sys/bus/pci/devices", root);
    unsigned count = 0;

    EACH_STRING (address, addresses) {
        const char *device = pool_printf(pool, "%s/sys/bus/pci/devices/%s", root, *address);
        count += streq(file_value(pool, "%s/vendor", device), "0x10de") &&
                 after_prefix(or_else(file_value(pool, "%s/class", device), ""), "0x03") &&
                 access(pool_printf(pool, "%s/driver", device), F_OK) < 0;
    }
    return count;
}

/* A machine with neither the driver's library nor an earlier answer is meant to have no driver. */
static void note_unloaded(struct pool *pool, const struct nvidia_source *source,
                          const struct drivers *last, struct drivers *drivers)
{
    size_t before = drivers->n_gpus;

    EACH (gpu, last->gpus, last->n_gpus)
        if (after_prefix(gpu->file, "/dev/nvidia"))
            *PUSH(pool, drivers->gpus, drivers->n_gpus) = *gpu;
    if (drivers->n_gpus > before ||
        (nvidia_count_driverless(pool, source->root) && nvml_is_installed(source->library)))
        drivers->fault = NOT_LOADED;
}

void nvidia_query(struct pool *pool, const struct nvidia_source *source, const struct drivers *last,
                  struct drivers *drivers)
{
    const char *root = source->root;
    struct strv addresses = names_in(pool, NVIDIA_PROC "/gpus", root);
    struct driver_gpu card;

    /* Where the driver is not loaded, NVML would try to load it. */
    if (!addresses.n) {
        note_unloaded(pool, source, last, drivers);
        return;
    }
    enum nvml_outcome outcome = nvml_query(pool, source, drivers);
    if (outcome == NVML_AT_ODDS)
        drivers->fault = AT_ODDS;
    if (outcome == NVML_NOT_INSTALLED &&
        (last->complete || (last->fault && !streq(last->fault, NOT_LOADED))))
        drivers->fault = LIBRARY_GONE;
    EACH_STRING (address, addresses) {
        if (!read_card(pool, root, *address, &card))
            continue;
        struct driver_gpu *reached = find_file(drivers, card.file);
        if (!reached) {
            add_unreached(pool, &card, outcome == NVML_RESETS_ONLY, last, drivers);
            continue;
        }
        reached->pci = card.pci;
        reached->name = or_else(reached->name, card.name);
        reached->uuid = or_else(reached->uuid, card.uuid);
    }
}

void nvidia_add_possible_files(const struct discovery *discovery, struct strv *files)
{
    struct pool *pool = discovery->pool;
    struct strv addresses = names_in(pool, NVIDIA_PROC "/gpus", discovery->root),
                present = names_in(pool, "%s/dev", discovery->root);

    for (size_t minor = addresses.n + nvidia_count_driverless(pool, discovery->root); minor-- > 0;)
        strv_add_new(pool, files, pool_printf(pool, "/dev/nvidia%zu", minor));
    EACH_STRING (name, present)
        if (is_nvidia_card(pool_printf(pool, "/dev/%s", *name)))
            strv_add_new(pool, files, pool_printf(pool, "/dev/%s", *name));
    EACH_STRING (address, addresses)
        discovery_add_drm_nodes(discovery,
                                pool_printf(pool, "/sys/bus/pci/devices/%s/drm", *address), files);
}

static struct driver_gpu known_card(const struct discovery *discovery, const char *address)
{
    EACH (known, discovery->drivers.gpus, discovery->drivers.n_gpus)
        if (streq(known->pci, address))
            return *known;
    return (struct driver_gpu){0};
}

bool nvidia_has_unknown_card(const struct discovery *discovery)
{
    struct strv addresses = names_in(discovery->pool, NVIDIA_PROC "/gpus", discovery->root);

    EACH_STRING (address, addresses)
        if (!known_card(discovery, *address).file)
            return true;
    return false;
}

void discover_nvidia(struct discovery *discovery)
{
    struct strv addresses = names_in(discovery->pool, NVIDIA_PROC "/gpus", discovery->root);

    EACH_STRING (address, addresses) {
        struct driver_gpu card = known_card(discovery, *address);
        if (card.file || (!discovery->drivers.silence &&
                          read_card(discovery->pool, discovery->root, *address, &card)))
            add_card(discovery, &card);
    }
}

static bool is_card(const struct gres *gres)
{
    return gres_is_whole_gpu(gres) && !gres_is_slice(gres);
}

/* As in gres.conf: a count for each gpu, by index, and -1 for the GPU itself. */
static const char *links_of(struct pool *pool, const struct gres_list *list, const struct gres *gpu,
                            const struct strv *peers)
{
    struct text links = {.pool = pool};
    int all = 0;

    for (const struct gres *other = gres_list_find(list, "gpu", 0); other;
         other = gres_list_find(list, "gpu", other->index + 1)) {
        int count = 0;
        EACH_STRING (peer, *peers)
            count += other != gpu && is_card(other) && streq(other->pci, *peer);
        text_add(&links, "%s%d", other->index ? "," : "", other == gpu ? -1 : count);
        all += count;
    }
    return all ? text_get(&links) : NULL;
}

void nvidia_add_links(struct pool *pool, const struct drivers *drivers, struct gres_list *list)
{
    EACH (gres, list->at, list->n) {
        const struct driver_gpu *card = drivers_find(drivers, gres);
        if (card && card->peers.n && is_card(gres) && !gres->links)
            gres->links = links_of(pool, list, gres, &card->peers);
    }
}
