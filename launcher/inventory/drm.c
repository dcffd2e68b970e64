#include "launcher/inventory/drm.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

#include "launcher/inventory/driver_files.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define INTEGRATED_ADDRESS "0000:00:02.0"

static void add_render_node(struct discovery *discovery, struct gres *gpu, const char *render)
{
    struct pool *pool = discovery->pool;

    strv_add(pool, &gpu->files, pool_printf(pool, "/dev/dri/%s", render));
    gpu->n_named = 1;
    discovery_add_drm_nodes(discovery, pool_printf(pool, "/sys/class/drm/%s/device/drm", render),
                            &gpu->files);
}

/* The last PCI address on the node's path in sysfs, or NULL if it is not on a PCI device. */
static const char *pci_address(const struct discovery *discovery, const char *render)
{
    char real[PATH_MAX];
    const char *address = NULL;

    if (!realpath(
            pool_printf(discovery->pool, "%s/sys/class/drm/%s/device", discovery->root, render),
            real))
        return NULL;

    struct strv steps = split(discovery->pool, real, "/");
    EACH_STRING (step, steps)
        if (strlen(*step) >= strlen(INTEGRATED_ADDRESS) && strchr(*step, ':') &&
            !(*step)[strspn(*step, "0123456789abcdef:.")])
            address = *step;
    return address;
}

static unsigned long long kfd_number(struct pool *pool, const char *properties, const char *key)
{
    return strtoull(or_else(driver_field(pool, properties, key), "0"), NULL, 10);
}

static void set_last_aside(struct discovery *discovery)
{
    struct gres_list *aside = &discovery->integrated;

    *PUSH(discovery->pool, aside->at, aside->n) = discovery->gpus.at[--discovery->gpus.n];
    discovery->gpus.at[discovery->gpus.n] = (struct gres){0};
}

/* kfd publishes no flag for it. The MI300A shares its package with a CPU too, and is for work. */
static bool amd_is_integrated(struct pool *pool, const char *properties)
{
    static const unsigned versions[] = {80001,  90002,  90009,  90012,  100103, 100303, 100305,
                                        100306, 100307, 110003, 110500, 110501, 110502, 110503};

    EACH (version, versions, ARRAY_SIZE(versions))
        if (*version == kfd_number(pool, properties, "gfx_target_version"))
            return true;
    return false;
}

static void add_kfd_node(struct discovery *discovery, const char *properties)
{
    struct pool *pool = discovery->pool;
    unsigned long long minor = kfd_number(pool, properties, "drm_render_minor");
    unsigned long long location = kfd_number(pool, properties, "location_id");
    unsigned long long version = kfd_number(pool, properties, "gfx_target_version");
    unsigned long long unique = kfd_number(pool, properties, "unique_id");

    if (!minor || minor > INT_MAX) /* a CPU */
        return;
    const char *render = pool_printf(pool, "renderD%llu", minor);
    const char *pci = pci_address(discovery, render);
    /* A further partition is a platform device, with its number in the function bits. */
    if (!pci)
        pci = pool_printf(pool, "%04llx:%02llx:%02llx.0", kfd_number(pool, properties, "domain"),
                          location >> 8 & 0xff, location >> 3 & 0x1f);
    const char *mode = file_value(pool, "%s/sys/bus/pci/devices/%s/current_compute_partition",
                                  discovery->root, pci);
    const char *model = version ? pool_printf(pool, "gfx%llu%llx%llx", version / 10000,
                                              version / 100 % 100, version % 100)
                                : "amd";
    if (mode && *mode && !strcaseeq(mode, "SPX"))
        model = pool_printf(pool, "%s_%s", model, mode);

    struct gres *gpu = discovery_add(discovery, model, pci, ENV_AMD);
    gpu->uuid = unique ? pool_printf(pool, "GPU-%016llx", unique) : NULL;
    add_render_node(discovery, gpu, render);
    if (amd_is_integrated(pool, properties))
        set_last_aside(discovery);
}

/* Some kernels give every partition its parent's id, which then picks out none of them. */
static void drop_shared_uuids(struct gres_list *gpus)
{
    EACH (gpu, gpus->at, gpus->n) {
        const char *uuid = gpu->uuid;
        EACH (other, gpu + 1, gpus->at + gpus->n - gpu - 1)
            if (uuid && streq(other->uuid, uuid))
                gpu->uuid = other->uuid = NULL;
    }
}

static bool is_known(const struct discovery *discovery, const char *file)
{
    EACH (gpu, discovery->gpus.at, discovery->gpus.n)
        if (strv_has(&gpu->files, file))
            return true;
    EACH (gpu, discovery->integrated.at, discovery->integrated.n)
        if (strv_has(&gpu->files, file))
            return true;
    return strv_has(&discovery->unowned, file);
}

/* An MI300 has nodes for each partition that it could have, and an unused card node opens it. */
static void close_unused_partitions(struct discovery *discovery)
{
    struct pool *pool = discovery->pool;
    struct strv devices = names_in(pool, "%s/sys/devices/platform", discovery->root), files = {0};

    EACH_STRING (device, devices)
        if (after_prefix(*device, "amdgpu_xcp"))
            discovery_add_drm_nodes(
                discovery, pool_printf(pool, "/sys/devices/platform/%s/drm", *device), &files);
    EACH_STRING (file, files)
        if (!is_known(discovery, *file))
            strv_add(pool, &discovery->unowned, *file);
}

void discover_amd(struct discovery *discovery)
{
    const char *directory =
        pool_printf(discovery->pool, "%s/sys/class/kfd/kfd/topology/nodes", discovery->root);
    struct strv nodes = names_in(discovery->pool, "%s", directory);

    EACH_STRING (node, nodes)
        add_kfd_node(discovery, file_value(discovery->pool, "%s/%s/properties", directory, *node));
    drop_shared_uuids(&discovery->gpus);
    close_unused_partitions(discovery);
}

static const char *model_of(const struct discovery *discovery, const char *render, const char *pci)
{
    struct pool *pool = discovery->pool;
    const char *device = pool_printf(pool, "%s/sys/bus/pci/devices/%s", discovery->root, pci);
    const char *id = after_prefix(or_else(file_value(pool, "%s/device", device), ""), "0x");
    char driver[PATH_MAX] = "";

    if (streq(file_value(pool, "%s/vendor", device), "0x8086"))
        return pool_printf(pool, "intel_%s", or_else(id, "gpu"));
    if (readlink(pool_printf(pool, "%s/sys/class/drm/%s/device/driver", discovery->root, render),
                 driver, sizeof(driver) - 1) < 0)
        return "drm";
    return pool_strdup(pool, basename(driver));
}

/*
 * A server's management display has no render node, so it is never seen here. Intel gets no
 * ZE_AFFINITY_MASK: it could hide half of a GPU's tiles.
 */
void discover_other_drm(struct discovery *discovery)
{
    struct pool *pool = discovery->pool;
    struct strv nodes = names_in(pool, "%s/sys/class/drm", discovery->root);

    EACH_STRING (node, nodes) {
        const char *pci = after_prefix(*node, "renderD") ? pci_address(discovery, *node) : NULL;
        if (!pci || is_known(discovery, pool_printf(pool, "/dev/dri/%s", *node)))
            continue;
        const char *model = model_of(discovery, *node, pci);
        add_render_node(discovery, discovery_add(discovery, model, pci, 0), *node);
        if (streq(pci, INTEGRATED_ADDRESS) && after_prefix(model, "intel_"))
            set_last_aside(discovery);
    }
}
