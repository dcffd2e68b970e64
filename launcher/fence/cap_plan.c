#include "launcher/fence/cap_plan.h"

#include "launcher/inventory/dmem.h"
#include "launcher/util/fatal_pool.h"

void allowances_add(struct pool *pool, const struct inventory *inventory, const struct grant *grant,
                    const char *job_limits, struct allowances *allowances)
{
    struct strv words = split(pool, job_limits, " \n"), limited = {0};

    /* By the job's own regions, as gres.conf can name others than the PCI addresses give. */
    for (size_t i = 0; i < words.n; i += 2) {
        int64_t bytes = dmem_bytes(pool, job_limits, words.at[i]);
        if (!bytes)
            continue;
        strv_add(pool, &limited, words.at[i]);
        *PUSH(pool, allowances->at, allowances->n) =
            (struct allowance){grant->id, words.at[i], KEPT_BY_DMEM, bytes};
    }
    EACH (held, grant->gres, grant->n_gres) {
        int position = held->withheld ? -1 : inventory_position(inventory, held);
        const struct gres *gpu = position < 0 ? NULL : &inventory->gres.at[position];
        if (gpu && gpu->keeping > KEPT_BY_WATCH && !strv_has(&limited, or_else(gpu->region, "")))
            *PUSH(pool, allowances->at, allowances->n) =
                (struct allowance){grant->id, or_else(gpu->region, gpu->uuid), gpu->keeping,
                                   held->share ? held->room : 0};
    }
}

struct cap *caps_find(const struct caps *caps, const char *cgroup, const char *gpu)
{
    EACH (cap, caps->at, caps->n)
        if (streq(cap->cgroup, cgroup) && streq(cap->gpu, gpu))
            return cap;
    return NULL;
}

bool cap_is_too_low(const struct cap *cap, const struct allowances *allowances)
{
    if (!cap->in_force || (cap->bytes && cap->in_force >= cap->bytes))
        return false;
    EACH (allowance, allowances->at, allowances->n)
        if (streq(allowance->gpu, cap->gpu))
            return true;
    return false;
}

/* `grants` is NULL for all of them. */
static void add_sums(struct pool *pool, const struct allowances *allowances, const char *cgroup,
                     const struct strv *grants, struct caps *caps)
{
    struct caps sums = {0};

    EACH (allowance, allowances->at, allowances->n) {
        if (grants && !strv_has(grants, allowance->grant))
            continue;
        struct cap *sum = caps_find(&sums, cgroup, allowance->gpu);
        if (sum)
            sum->bytes = sum->bytes && allowance->bytes ? sum->bytes + allowance->bytes : 0;
        else
            *PUSH(pool, sums.at, sums.n) =
                (struct cap){cgroup, allowance->gpu, allowance->way, .bytes = allowance->bytes};
    }
    EACH (sum, sums.at, sums.n)
        if (sum->bytes)
            *PUSH(pool, caps->at, caps->n) = *sum;
}

struct caps caps_plan(struct pool *pool, const struct allowances *allowances,
                      const struct places *places, bool has_fence)
{
    struct caps caps = {0};

    if (has_fence && places->active)
        add_sums(pool, allowances, places->slice, NULL, &caps);
    EACH (scope, places->scopes.at, places->scopes.n) {
        if (!scope->follows && !scope->in_job)
            add_sums(pool, allowances, scope->cgroup, &scope->grants, &caps);
        /* NVIDIA's driver keeps the account of a limit that is lifted, and it hides the fence's. */
        if (scope->follows_late && has_fence)
            add_sums(pool, allowances, scope->cgroup, NULL, &caps);
    }
    return caps;
}
