#include "launcher/allocate/gpu_sizes.h"

#include "pam_gres/base/quantity.h"

const char *gpu_memory_asked(struct pool *pool, int64_t share, int64_t least)
{
    return pool_printf(
        pool, "%s%s", share ? pool_printf(pool, " --gpu-mem=%s", format_size(pool, share)) : "",
        least ? pool_printf(pool, " --min-gpu-mem=%s", format_size(pool, least)) : "");
}

int64_t largest_share(const struct gres *gpu)
{
    return max_of(gpu->room - CONTEXT_OVERHEAD, 0);
}

static const char *describe_size(struct pool *pool, const struct gres *gpu,
                                 const struct demand *demand)
{
    const char *type = or_else(gpu->type, "gpu"), *size = format_size(pool, gpu->memory);

    if (!gpu->memory)
        return pool_printf(pool, "%s, whose driver does not tell its memory", type);
    if (!demand->gpu_share)
        return pool_printf(pool, "%s of %s", type, size);
    if (!gpu->keeping && !demand->is_advisory)
        return pool_printf(pool,
                           "%s of %s, whose driver can neither limit nor tell a process's memory",
                           type, size);
    return pool_printf(pool, "%s of %s (shares up to %lldM)", type, size,
                       (long long)(largest_share(gpu) >> 20));
}

const char *gpu_sizes_explain(struct pool *pool, const struct inventory *inventory,
                              const struct demand *demand)
{
    struct wants kinds = {0};
    struct text text = {.pool = pool};

    EACH (gpu, inventory->gres.at, inventory->gres.n) {
        if (!strcaseeq(gpu->name, "gpu"))
            continue;
        const char *size = describe_size(pool, gpu, demand);
        struct want *kind = totals_find(&kinds, size);
        kind = kind ? kind : PUSH(pool, kinds.at, kinds.n);
        kind->name = size;
        count_add(&kind->count, gpu->count);
    }
    EACH (kind, kinds.at, kinds.n) {
        text_separate(&text, "; ");
        text_add(&text, "%lld %s", (long long)kind->count, kind->name);
    }
    return pool_printf(pool, "%s has %s%s", inventory->node, kinds.n ? text_get(&text) : "no GPU",
                       kinds.n && demand->gpu_share ? "; -G1 takes a whole GPU" : "");
}
