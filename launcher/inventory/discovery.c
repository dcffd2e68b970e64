#include "launcher/inventory/discovery.h"

#include <ctype.h>

#include "launcher/util/fatal_pool.h"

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

bool discovery_has_cards(const struct discovery *discovery)
{
    return discovery->unowned.n ||
           (discovery->gpus.n && discovery->gpus.at != discovery->integrated.at);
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
