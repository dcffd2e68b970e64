#include "launcher/inventory/gpu_memory.h"

#include <stdlib.h>

#include "launcher/util/fatal_pool.h"

#define KIB 1024

int64_t gpu_memory_figure(const struct inventory *inventory, const char *key)
{
    FATAL_POOL(pool);
    int64_t sum = 0;

    EACH (memory, inventory->gpu_memory, inventory->n_gpu_memory) {
        const char *table =
            file_value(&pool, "/sys/devices/system/node/node%d/meminfo", memory->node);
        const char *line = strstr(or_else(table, ""), key);
        sum += line ? strtoll(line + strlen(key), NULL, 10) * KIB : 0;
    }
    return sum;
}

int64_t node_memory(const struct inventory *inventory)
{
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) -
           gpu_memory_figure(inventory, "MemTotal:");
}

struct idset gpu_memory_closed(const struct inventory *inventory, const struct strv *files)
{
    struct idset nodes = {0};

    EACH (memory, inventory->gpu_memory, inventory->n_gpu_memory)
        if (!strv_has(files, memory->file) && gres_list_with_file(&inventory->gres, memory->file))
            idset_add(&nodes, memory->node);
    return nodes;
}
