/* NVIDIA GPUs and MIG slices: /proc has the files and numbers, NVML the names of slices. */
#include "launcher/inventory/discover.h"
#include "launcher/inventory/nvml.h"
#include "launcher/util/memory.h"
#include "pam_gres/base/quantity.h"

#define DRIVER "%s/proc/driver/nvidia"

struct card {
    int64_t minor;
    const char *model, *uuid, *pci;
    bool mig_enabled;
};

struct strv nvidia_instances(struct pool *pool, const char *root, const char *gpu)
{
    struct strv outer = names_in(pool, DRIVER "/capabilities/%s/mig", root, gpu), instances = {0};

    EACH_STRING (gi, outer) {
        struct strv inner = names_in(pool, DRIVER "/capabilities/%s/mig/%s", root, gpu, *gi);
        EACH_STRING (ci, inner)
            if (after_prefix(*gi, "gi") && after_prefix(*ci, "ci"))
                strv_add(pool, &instances, pool_printf(pool, "%s/%s", *gi, *ci));
    }
    return instances;
}

static const char *capability_file(const struct discovery *discovery, const char *gpu,
                                   const char *instance)
{
    struct pool *pool = discovery->pool;
    const char *access =
        file_value(pool, DRIVER "/capabilities/%s/mig/%s/access", discovery->root, gpu, instance);
    int64_t minor;

    if (!parse_number(driver_field(pool, access, "DeviceFileMinor"), INT32_MAX, &minor))
        return NULL;
    return pool_printf(pool, "/dev/nvidia-caps/nvidia-cap%d", (int)minor);
}

static const struct nvml_device *find_slice(struct pool *pool, const struct nvml_devices *known,
                                            const struct card *card, const char *instance)
{
    EACH (device, known->at, known->n)
        if (device->is_slice && device->minor == card->minor &&
            streq(instance,
                  pool_printf(pool, "gi%u/ci%u", device->gpu_instance, device->compute_instance)))
            return device;
    return NULL;
}

static void add_slice(struct discovery *discovery, const struct nvml_devices *known,
                      const struct card *card, const char *gpu, const char *instance)
{
    struct pool *pool = discovery->pool;
    const char *gi = pool_strndup(pool, instance, strcspn(instance, "/"));
    const char *gi_file = capability_file(discovery, gpu, gi),
               *ci_file = capability_file(discovery, gpu, instance);
    const struct nvml_device *named = find_slice(pool, known, card, instance);
    const char *profile = named && named->name ? strstr(named->name, "MIG ") : NULL;

    if (!gi_file || !ci_file)
        return;
    struct gres *slice =
        discovery_add(discovery, profile ? profile + strlen("MIG ") : "mig", card->pci, ENV_NVIDIA);
    strv_add(pool, &slice->files, pool_printf(pool, "/dev/nvidia%d", (int)card->minor));
    strv_add(pool, &slice->files, gi_file);
    strv_add(pool, &slice->files, ci_file);
    slice->n_named = 3;
    if (named)
        slice->uuid = named->uuid;
    else if (card->uuid)
        slice->uuid = pool_printf(pool, "MIG-%s/%s/%s", card->uuid, gi + strlen("gi"),
                                  instance + strlen(gi) + strlen("/ci"));
}

static void add_card(struct discovery *discovery, const struct nvml_devices *known,
                     const struct card *card)
{
    struct pool *pool = discovery->pool;
    const char *gpu = pool_printf(pool, "gpu%d", (int)card->minor);
    struct strv instances = nvidia_instances(pool, discovery->root, gpu);
    struct strv *files = &discovery->unowned;

    EACH_STRING (instance, instances)
        add_slice(discovery, known, card, gpu, *instance);
    if (!instances.n && !card->mig_enabled) {
        struct gres *whole =
            discovery_add(discovery, or_else(card->model, "nvidia"), card->pci, ENV_NVIDIA);
        whole->uuid = card->uuid;
        whole->n_named = 1;
        files = &whole->files;
    }
    if (!instances.n)
        strv_add(pool, files, pool_printf(pool, "/dev/nvidia%d", (int)card->minor));
    discovery_add_drm_nodes(discovery, pool_printf(pool, "/sys/bus/pci/devices/%s/drm", card->pci),
                            files);
}

static void ask_nvml(const struct nvml_devices *known, struct card *card)
{
    EACH (device, known->at, known->n) {
        if (device->is_slice || device->minor != card->minor)
            continue;
        card->model = or_else(device->name, card->model);
        card->uuid = or_else(device->uuid, card->uuid);
        card->mig_enabled = device->mig_enabled;
    }
}

void discover_nvidia(struct discovery *discovery)
{
    struct pool *pool = discovery->pool;
    struct strv addresses = names_in(pool, DRIVER "/gpus", discovery->root);
    struct nvml_devices known = nvml_query(pool, addresses.n ? discovery->nvml : NULL);

    EACH_STRING (address, addresses) {
        const char *facts =
            file_value(pool, DRIVER "/gpus/%s/information", discovery->root, *address);
        struct card card = {
            .model = driver_field(pool, facts, "Model"),
            .uuid = driver_field(pool, facts, "GPU UUID"),
            .pci = *address,
        };
        if (strcaseeq(driver_field(pool, facts, "GPU Excluded"), "Yes") ||
            !parse_number(driver_field(pool, facts, "Device Minor"), NVIDIA_LAST_GPU_MINOR,
                          &card.minor))
            continue;
        /* The driver prints question marks until it has read the UUID. */
        if (card.uuid && strchr(card.uuid, '?'))
            card.uuid = NULL;
        ask_nvml(&known, &card);
        add_card(discovery, &known, &card);
    }
}
