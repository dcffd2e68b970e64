#include "launcher/allocate/ledger.h"

#define MILLION 1000000
#define GIB (INT64_C(1) << 30)

struct ledger ledger_new(struct pool *pool, const struct inventory *inventory)
{
    struct ledger ledger = {
        .inventory = inventory,
        .used = pool_alloc(pool, inventory->gres.n, sizeof(int64_t)),
        .closed = pool_alloc(pool, inventory->gres.n, sizeof(bool)),
        .room = pool_alloc(pool, inventory->gres.n, sizeof(int64_t)),
        .core_users = pool_alloc(pool, inventory->topology.n_cores, sizeof(int)),
        .memory_free = node_memory(inventory),
    };

    for (size_t i = 0; i < inventory->gres.n; i++)
        ledger.room[i] = inventory->gres.at[i].room;
    return ledger;
}

struct ledger ledger_copy(struct pool *pool, const struct ledger *ledger)
{
    const struct inventory *inventory = ledger->inventory;
    struct ledger copy = ledger_new(pool, inventory);

    memcpy(copy.used, ledger->used, inventory->gres.n * sizeof(*copy.used));
    memcpy(copy.closed, ledger->closed, inventory->gres.n * sizeof(*copy.closed));
    memcpy(copy.room, ledger->room, inventory->gres.n * sizeof(*copy.room));
    memcpy(copy.core_users, ledger->core_users,
           inventory->topology.n_cores * sizeof(*copy.core_users));
    copy.lasting = ledger->lasting;
    copy.kept = ledger->kept;
    copy.cores_awaited = ledger->cores_awaited;
    copy.memory_free = ledger->memory_free;
    copy.memory_awaited = ledger->memory_awaited;
    return copy;
}

void ledger_book(struct ledger *ledger, const struct grant *grant)
{
    struct idset cores = topology_cores_of(&ledger->inventory->topology, &grant->cpus);
    const struct gres_list *list = &ledger->inventory->gres;

    EACH (gres, grant->gres, grant->n_gres) {
        int position = gres->withheld ? -1 : inventory_position(ledger->inventory, gres);
        if (position >= 0 && !gres->no_consume) {
            ledger->used[position] += gres->count;
            ledger->room[position] -= gres->share ? gres->room : list->at[position].room;
        }
        for (size_t i = 0; i < list->n; i++)
            ledger->closed[i] |= inventory_entry_collides(ledger->inventory, &list->at[i], gres);
    }
    EACH_ID (core, &cores)
        ledger->core_users[core]++;
    ledger->memory_free -= grant->memory;
}

static int check_gpu_memory(const struct demand *demand, struct error *error)
{
    bool whole = false, shared = false;

    EACH (want, demand->wants.at, demand->wants.n) {
        whole |= want->count && strcaseeq(want->name, "gpu");
        shared |= want->count && gres_name_is_shared(want->name);
    }
    if (demand->gpu_share && shared)
        return fail(error, EINVAL, "--gpu-mem is a share already; leave out the shard or mps");
    if ((demand->gpu_share || demand->least_gpu_memory) && !whole && !shared)
        return fail(error, EINVAL, "--%sgpu-mem needs a GPU in the request; add -G1",
                    demand->gpu_share ? "" : "min-");
    return 0;
}

int demand_of_request(struct pool *pool, const struct request *request, struct demand *ret,
                      struct error *error)
{
    int n_indexes = idset_count(&request->indexes);

    *ret = (struct demand){
        .indexes = request->indexes,
        .cpus = request->cpus,
        .memory = request->memory,
        .gpu_share = (min_of(request->gpu_share, INT64_MAX / 2) + (1 << 20) - 1) >> 20 << 20,
        .least_gpu_memory = request->least_gpu_memory,
        .binding = request->binding};
    if (request->cpus < 0 || request->memory < 0 || request->time < 0 || request->gpu_share < 0 ||
        request->least_gpu_memory < 0)
        return fail(error, EINVAL, "a request cannot be for less than nothing");

    int r =
        wants_parse(pool, or_else(request->gres, n_indexes ? "gpu" : "none:0"), &ret->wants, error);
    if (r >= 0)
        r = check_gpu_memory(ret, error);
    if (r < 0 || !n_indexes)
        return r;
    if (ret->wants.at[0].count != 1 && ret->wants.at[0].count != n_indexes &&
        !gres_name_is_shared(ret->wants.at[0].name))
        return fail(error, EINVAL, "--index names %d GRES, and the request another number",
                    n_indexes);
    if (!gres_name_is_shared(ret->wants.at[0].name))
        ret->wants.at[0].count = n_indexes;
    return 0;
}

bool want_matches(const struct gres_list *list, const struct want *want, const struct gres *gres)
{
    if (!strcaseeq(want->name, gres->name))
        return false;
    if (!want->type || strcaseeq(want->type, gres->type))
        return true;
    if (!gres->type || !strcasestr(gres->type, want->type))
        return false;
    EACH (other, list->at, list->n)
        if (strcaseeq(want->name, other->name) && strcaseeq(want->type, other->type))
            return false;
    return true;
}

/* A card that is sold as 80G has 79.6G, so sizes are rounded up. */
static bool has_the_memory(const struct demand *demand, const struct gres *gres)
{
    if (!strcaseeq(gres->name, "gpu") && !gres_is_shared(gres))
        return true;
    return (gres->memory + GIB - 1) / GIB * GIB >= demand->least_gpu_memory &&
           (!demand->gpu_share || ((gres->keeping || demand->is_advisory) &&
                                   gres->room >= demand->gpu_share + CONTEXT_OVERHEAD));
}

bool demand_fits(const struct gres_list *list, const struct demand *demand, const struct want *want,
                 const struct gres *gres)
{
    bool by_index = want == demand->wants.at && !idset_empty(&demand->indexes);
    return want->count && (!by_index || idset_has(&demand->indexes, gres->index)) &&
           want_matches(list, want, gres) && has_the_memory(demand, gres);
}

static bool is_lost_for_good(const struct ledger *ledger, const struct demand *demand, size_t i)
{
    const struct gres *gres = &ledger->inventory->gres.at[i];
    struct gres wanted = gres_held(gres, 1, demand->gpu_share);

    return ledger->lasting && !gres_is_shared(gres) && ledger->lasting->room[i] < wanted.room;
}

void ledger_await(struct ledger *ledger, const struct demand *demand, enum shortage shortage)
{
    const struct gres_list *list = &ledger->inventory->gres;
    struct idset gpus = {0}, bound = {0}, all = topology_all_cores(&ledger->inventory->topology);

    for (size_t i = 0; i < list->n; i++) {
        EACH (want, demand->wants.at, demand->wants.n) {
            if (!demand_fits(list, demand, want, &list->at[i]) || list->at[i].no_consume ||
                is_lost_for_good(ledger, demand, i))
                continue;
            ledger->closed[i] = true;
            idset_add(&gpus, gres_is_gpu(&list->at[i]) ? list->at[i].index : -1);
            if (list->at[i].index != NO_INDEX)
                idset_merge(&bound, idset_empty(&list->at[i].cores) ? &all : &list->at[i].cores);
        }
    }
    ledger->memory_awaited |= shortage == SHORT_OF_MEMORY;
    if (shortage == SHORT_OF_CORES)
        idset_merge(&ledger->cores_awaited,
                    demand->binding == BINDING_ENFORCE && !idset_empty(&bound) ? &bound : &all);
    /* A GPU and its shards are one device. */
    for (size_t i = 0; i < list->n; i++)
        ledger->closed[i] |= gres_is_gpu(&list->at[i]) && idset_has(&gpus, list->at[i].index);
}

bool ledger_awaits_all(const struct ledger *outer, const struct ledger *inner)
{
    for (size_t i = 0; i < outer->inventory->gres.n; i++)
        if (inner->closed[i] && !outer->closed[i])
            return false;
    return idset_within(&inner->cores_awaited, &outer->cores_awaited) &&
           outer->memory_awaited >= inner->memory_awaited;
}

struct gres gres_held(const struct gres *entry, int64_t count, int64_t gpu_share)
{
    struct gres held = *entry;

    held.capacity = max_of(entry->capacity, entry->count);
    held.count = count;
    if (gpu_share && gres_is_whole_gpu(entry)) {
        held.share = gpu_share;
        held.room = gpu_share + CONTEXT_OVERHEAD;
    }
    return held;
}

/* 0 unless it is a share of a GPU. */
static int64_t millionths(const struct gres *held)
{
    int64_t part, whole;

    gres_part(held, &part, &whole);
    return held->share && !gres_is_shared(held) ? max_of(part * MILLION / whole, 1) : 0;
}

void quota_spend(const struct gres_list *list, struct wants *quota, const struct gres *held)
{
    int64_t fraction = millionths(held);

    EACH (limit, quota->at, quota->n) {
        if (!want_matches(list, limit, held))
            continue;
        limit->count -= fraction ? fraction > limit->rest : held->count;
        limit->rest = limit->count < 0 ? 0 : (limit->rest - fraction + MILLION) % MILLION;
        limit->count = max_of(limit->count, 0);
    }
}

int64_t quota_left(const struct gres_list *list, const struct wants *quota, const struct gres *held)
{
    int64_t left = INT64_MAX, fraction = millionths(held);

    EACH (limit, quota->at, quota->n)
        if (want_matches(list, limit, held))
            left = min_of(left,
                          fraction
                              ? (min_of(limit->count, INT32_MAX) * MILLION + limit->rest) / fraction
                              : limit->count);
    return left;
}
