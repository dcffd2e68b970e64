#include "launcher/inventory/dmem.h"

#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

/* NVIDIA's regions leave out the function: nvidia/0000:01:00/vidmem. */
static bool names_device(struct pool *pool, const char *region, const char *pci)
{
    struct strv parts = split(pool, region, "/");
    const char *address = parts.n == 3 ? parts.at[1] : "";

    return strcaseeq(address, pci) || strcaseeq(pool_printf(pool, "%s.0", address), pci);
}

const char *dmem_region_of(struct pool *pool, const char *capacity, const char *pci)
{
    struct strv words = split(pool, capacity, " \n"), found = {0};

    EACH (word, words.at, pci ? words.n : 0)
        if (names_device(pool, *word, pci))
            strv_add(pool, &found, *word);
    return found.n == 1 ? found.at[0] : NULL;
}

int64_t dmem_bytes(struct pool *pool, const char *table, const char *region)
{
    struct strv words = split(pool, table, " \n");
    int64_t bytes;

    for (size_t i = 0; i + 1 < words.n; i += 2)
        if (streq(words.at[i], region) && parse_number(words.at[i + 1], INT64_MAX, &bytes))
            return bytes;
    return 0;
}

int64_t dmem_limit_of(struct pool *pool, const char *cgroup, const char *region)
{
    return dmem_bytes(pool, file_value(pool, CGROUP_ROOT "%s/dmem.max", cgroup), region);
}

const char *dmem_limit(struct pool *pool, const char *cgroup, const char *region, int64_t bytes)
{
    const char *value = bytes ? pool_printf(pool, "%lld", (long long)bytes) : "max";

    if (!cgroup_write(pool, cgroup, "dmem.max", pool_printf(pool, "%s %s", region, value)))
        return pool_printf(pool, "cannot write dmem.max: %s", strerror(errno));
    /* Some kernels answer a limit below the present use by keeping the old one. */
    return dmem_limit_of(pool, cgroup, region) == bytes ? NULL : "dmem.max shows another limit";
}
