#include "launcher/inventory/discover.h"

#include <ctype.h>
#include <stdlib.h>

#include "launcher/util/fatal_pool.h"

const char *driver_field(struct pool *pool, const char *content, const char *key)
{
    struct strv lines = split(pool, content, "\n");

    EACH_STRING (line, lines) {
        const char *value = after_prefix(*line, key);
        if (value && *value && strchr(": ", *value))
            return value + 1 + strspn(value + 1, " \t");
    }
    return NULL;
}

/* As Slurm's AutoDetect spells a type. */
static const char *type_of_model(struct pool *pool, const char *model)
{
    char *type = pool_strdup(pool, model);

    for (char *c = type; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) || strchr(".+-", *c) ? tolower((unsigned char)*c)
                                                                    : '_');
    return type;
}

struct gres *discovery_add(struct discovery *discovery, const char *model, const char *pci,
                           unsigned env)
{
    struct pool *pool = discovery->pool;
    struct gres *gpu = PUSH(pool, discovery->gpus.at, discovery->gpus.n);
    const char *near =
        pci ? file_value(pool, "%s/sys/bus/pci/devices/%s/local_cpulist", discovery->root, pci)
            : NULL;
    struct error ignored;
    struct idset cpus;

    *gpu = (struct gres){
        .name = "gpu", .type = type_of_model(pool, model), .count = 1, .pci = pci, .env = env};
    if (near && idset_parse(near, &cpus, &ignored) >= 0)
        gpu->cores = gpu->local_cores = topology_cores_of(discovery->topology, &cpus);
    return gpu;
}

void discovery_add_drm_nodes(const struct discovery *discovery, const char *directory,
                             struct strv *files)
{
    struct pool *pool = discovery->pool;
    struct strv names = names_in(pool, "%s%s", discovery->root, directory);

    EACH_STRING (name, names)
        if (after_prefix(*name, "renderD") || after_prefix(*name, "card"))
            strv_add_new(pool, files, pool_printf(pool, "/dev/dri/%s", *name));
}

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
