#include "launcher/show/occupancy.h"

#include "launcher/common/grants.h"

static void find_rivals(struct occupancy *list, size_t count)
{
    EACH (used, list, count) {
        if (!used->shares.n || !gres_is_gpu(used->gres))
            continue;
        EACH (other, list, count) {
            if (other->shares.n || !gres_is_gpu(other->gres) ||
                other->gres->index != used->gres->index)
                continue;
            other->rival = used->gres;
            other->free = 0;
        }
    }
}

struct occupancy *occupancy_list(struct pool *pool, const struct inventory *inventory,
                                 const struct all_records *records, struct shares *rest)
{
    struct occupancy *list = pool_alloc(pool, inventory->gres.n, sizeof(*list));

    *rest = (struct shares){0};
    for (size_t i = 0; i < inventory->gres.n; i++)
        list[i] =
            (struct occupancy){.gres = &inventory->gres.at[i], .free = inventory->gres.at[i].count};
    EACH_GRANT (grant, records) {
        if (!grant->n_gres)
            PUSH(pool, rest->at, rest->n)->grant = grant;
        EACH (held, grant->gres, grant->n_gres) {
            int position = held->withheld ? -1 : inventory_position(inventory, held);
            struct shares *shares = position < 0 ? rest : &list[position].shares;
            *PUSH(pool, shares->at, shares->n) = (struct share){grant, held};
            if (position >= 0 && !held->no_consume)
                list[position].free -= min_of(held->count, list[position].free);
            EACH (entry, list, inventory->gres.n)
                if (inventory_entry_collides(inventory, entry->gres, held))
                    *entry = (struct occupancy){entry->gres, entry->shares, .rival = held};
        }
    }
    find_rivals(list, inventory->gres.n);
    return list;
}

static bool is_by_memory(const struct gres *held)
{
    return held->share && !gres_is_shared(held);
}

bool is_held_in_shares(const struct occupancy *occupancy)
{
    return occupancy->shares.n && is_by_memory(occupancy->shares.at[0].held);
}

double share_count(const struct share *share)
{
    return is_by_memory(share->held) ? gres_fraction(share->held) : (double)share->held->count;
}

int64_t share_fitting(int64_t room)
{
    return room >= CONTEXT_OVERHEAD + LEAST_GPU_SHARE ? (room - CONTEXT_OVERHEAD) >> 20 << 20 : 0;
}

const char *gres_label(struct pool *pool, const struct gres *gres)
{
    return gres->index == NO_INDEX ? gres->name
                                   : pool_printf(pool, "%s %d", gres->name, gres->index);
}
