#include "launcher/allocate/memory_shares.h"

#include "launcher/allocate/ledger.h"
#include "pam_gres/confine/cgroup.h"

/* The slices of one card have its file in common, and divide it evenly. */
static double part_of_card(const struct gres_list *list, const struct gres *gpu)
{
    int slices = 0;

    EACH (other, list->at, gres_is_slice(gpu) ? list->n : 0)
        slices += gres_is_slice(other) && !gres_is_shared(other) &&
                  streq(other->files.at[0], gpu->files.at[0]);
    return gres_fraction(gpu) / (double)max_of(slices, 1);
}

int64_t memory_share(const struct inventory *inventory, const struct grant *lease, int64_t total)
{
    const struct gres_list *list = &inventory->gres;
    double held = 0, cards = 0;

    if (lease->memory)
        return lease->memory;
    EACH (gres, lease->gres, lease->n_gres)
        held += gres_is_gpu(gres) && gres->count ? part_of_card(list, gres) : 0;
    EACH (gres, list->at, list->n)
        cards += gres_is_whole_gpu(gres) && gres->count ? part_of_card(list, gres) : 0;
    return held < cards ? (int64_t)((double)total * held / cards) : held > 0 ? total : 0;
}

int64_t *memory_shares(struct pool *pool, const struct inventory *inventory,
                       const struct grant *leases, size_t count, int64_t total, bool fitted)
{
    int64_t *whole = pool_alloc(pool, count, sizeof(*whole)),
            *cut = pool_alloc(pool, count, sizeof(*cut));

    for (size_t i = 0; i < count; i++)
        whole[i] = memory_share(inventory, &leases[i], total);
    for (size_t i = 0; fitted && i < count; i++) {
        int64_t left = total;
        for (size_t other = 0; other < count; other++)
            left -= leases[other].recorded < leases[i].recorded ? whole[other] : 0;
        cut[i] = min_of(whole[i], max_of(left, 0));
    }
    return fitted ? cut : whole;
}

static int64_t memory_of_grant(const struct grant *grant, const struct scopes *scopes, int64_t cap)
{
    int64_t most = KIND(grant)->has_command ? grant->memory : lower_limit(cap, grant->memory);

    EACH (scope, scopes->at, scopes->n) {
        int64_t own = lower_limit(scope->memory, grant->memory);
        bool outside = scope->in_job || cgroup_within(scope->cgroup, "/system.slice");
        if (most && !outside && strv_has(&scope->grants, grant->id))
            most = own ? max_of(most, own) : 0;
    }
    return most;
}

int64_t fence_memory(const struct inventory *inventory, const struct holdings *holdings,
                     const struct scopes *scopes, bool has_shared, struct memory_terms terms)
{
    int64_t sum = 0;
    bool unlimited = false;

    EACH (grant, holdings->grants, holdings->n_grants) {
        /* The memory of a job that is only reported is not known yet, and no login has it. */
        if (grant->partial && idset_empty(&grant->cpus))
            continue;
        if (grant->within) /* it draws on its reservation's */
            continue;
        int64_t own = memory_of_grant(grant, scopes, terms.login);
        if (!own && KIND(grant)->is_lease) {
            has_shared = true;
            sum += memory_share(inventory, grant, node_memory(inventory));
        } else {
            unlimited |= !own || __builtin_add_overflow(sum, own, &sum);
        }
    }
    if (has_shared)
        unlimited |= !terms.shared || __builtin_add_overflow(sum, terms.shared, &sum);
    return unlimited ? 0 : sum;
}

int64_t fence_memory_step(int64_t old, int64_t wanted, int64_t in_use, int64_t leftover)
{
    if (!wanted || (old && old <= wanted))
        return wanted;
    return lower_limit(old, wanted + (in_use > wanted ? in_use : leftover));
}
