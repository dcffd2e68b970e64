#include "launcher/allocate/pick_gres.h"

#include <stdlib.h>

#include "launcher/allocate/pick_cores.h"
#include "launcher/util/fatal_pool.h"

#define LAST_TURN 4

/* One request being filled. */
struct attempt {
    struct pool *pool;
    const struct ledger *ledger;
    const struct gres_list *list;
    const struct demand *demand;
    int64_t *counts;
    struct wants quota;
    struct idset gpus_taken, gpus_shared[2]; /* by index: whole; by shards; by mps */
};

struct candidate {
    size_t position;
    int rank;    /* whole, a slice, or of no use for want of cores that are enforced */
    int lacking; /* how many of the CPUs that it should bring are not free among its own */
    int socket;  /* -1 unless it is bound to exactly one */
    long *links;
    size_t n_links;
    long affinity; /* links to those chosen so far */
    bool chosen;
};

static struct wants copy_wants(struct pool *pool, const struct wants *wants)
{
    struct wants copy = {0};

    EACH (want, wants->at, wants->n)
        *PUSH(pool, copy.at, copy.n) = *want;
    return copy;
}

static void note_use(struct attempt *attempt, const struct gres *gres)
{
    if (gres_is_shared(gres))
        idset_add(&attempt->gpus_shared[strcaseeq(gres->name, "mps")], gres->index);
    else if (gres_is_gpu(gres))
        idset_add(&attempt->gpus_taken, gres->index);
}

/* A GPU is used whole, by shards or by mps, but only in one of these ways at a time. */
static bool used_another_way(const struct attempt *attempt, const struct gres *gres)
{
    if (gres_is_shared(gres))
        return idset_has(&attempt->gpus_taken, gres->index) ||
               idset_has(&attempt->gpus_shared[!strcaseeq(gres->name, "mps")], gres->index);
    return gres_is_gpu(gres) && (idset_has(&attempt->gpus_shared[0], gres->index) ||
                                 idset_has(&attempt->gpus_shared[1], gres->index));
}

static bool is_by_memory(const struct attempt *attempt, const struct want *want)
{
    return attempt->demand->gpu_share && strcaseeq(want->name, "gpu");
}

static int64_t available(const struct attempt *attempt, const struct want *want, size_t position)
{
    const struct gres *gres = &attempt->list->at[position];

    if (attempt->ledger->closed[position] ||
        !demand_fits(attempt->list, attempt->demand, want, gres) || used_another_way(attempt, gres))
        return 0;
    struct gres one = gres_held(gres, 1, attempt->demand->gpu_share);
    int64_t unused = gres->count - attempt->ledger->used[position] - attempt->counts[position];
    if (is_by_memory(attempt, want))
        unused = !attempt->counts[position] && attempt->ledger->room[position] >= one.room;
    return max_of(min_of(unused, quota_left(attempt->list, &attempt->quota, &one)), 0);
}

static void take(struct attempt *attempt, size_t position, int64_t count)
{
    struct gres held = gres_held(&attempt->list->at[position], count, attempt->demand->gpu_share);

    attempt->counts[position] += count;
    note_use(attempt, &held);
    quota_spend(attempt->list, &attempt->quota, &held);
}

static int cpus_lacking(const struct attempt *attempt, const struct want *want,
                        const struct gres *gres, const struct idset *free_cores)
{
    const struct demand *demand = attempt->demand;
    struct idset cores = idset_common(&gres->cores, free_cores);
    struct idset cpus = topology_cpus_of(&attempt->ledger->inventory->topology, &cores);
    /* For several GRES one socket matters more, unless the binding is enforced. */
    bool all_of_them =
        want->count == 1 || gres_is_shared(gres) || demand->binding == BINDING_ENFORCE;
    int64_t needed = all_of_them ? min_of(max_of(demand->cpus, 1), IDSET_SIZE - 1) : 1;

    if (demand->binding == BINDING_DISABLE || idset_empty(&gres->cores))
        return 0;
    return (int)max_of(needed - idset_count(&cpus), 0);
}

/*
 * All from one GPU: the fullest that has room, so that whole GPUs stay free, and then one that
 * has cores to run on. An enforced binding puts the cores first.
 */
static bool take_shares(struct attempt *attempt, const struct want *want, int64_t count,
                        const struct idset *free_cores)
{
    int64_t best_cost = INT64_MAX;
    size_t best = 0;

    for (size_t i = 0; i < attempt->list->n; i++) {
        const struct gres *gres = &attempt->list->at[i];
        if (available(attempt, want, i) < count)
            continue;
        int64_t used = attempt->ledger->used[i] + attempt->counts[i];
        int64_t room = used ? min_of(gres->count - used, INT32_MAX - 1) : INT32_MAX;
        /* Of the GPUs that nobody has, the smallest. */
        if (is_by_memory(attempt, want))
            room =
                (used ? 0 : INT32_MAX / 2) + min_of(attempt->ledger->room[i] >> 20, INT32_MAX / 2);
        int64_t lacking = cpus_lacking(attempt, want, gres, free_cores);
        int64_t cost = attempt->demand->binding == BINDING_ENFORCE ? (lacking << 32) + room
                                                                   : (room << 16) + lacking;
        if (cost < best_cost) {
            best_cost = cost;
            best = i;
        }
    }
    if (best_cost < INT64_MAX)
        take(attempt, best, count);
    return best_cost < INT64_MAX;
}

static struct candidate candidate_at(const struct attempt *attempt, const struct want *want,
                                     size_t position, const struct idset *free_cores)
{
    const struct gres *gres = &attempt->list->at[position];
    struct idset sockets = topology_sockets_of(&attempt->ledger->inventory->topology, &gres->cores);
    struct strv links = split(attempt->pool, gres->links, ",");
    struct candidate candidate = {
        .position = position,
        .rank = gres_is_slice(gres),
        .lacking = cpus_lacking(attempt, want, gres, free_cores),
        .socket = idset_count(&sockets) == 1 ? idset_next(&sockets, 0) : -1,
    };

    if (candidate.lacking && want->count == 1 && attempt->demand->binding == BINDING_ENFORCE)
        candidate.rank += 2;
    EACH_STRING (count, links)
        *PUSH(attempt->pool, candidate.links, candidate.n_links) = strtol(*count, NULL, 10);
    return candidate;
}

/* Lower is better: whole before a slice, then cores to run on, a link, one socket, most links. */
static int64_t cost(const struct candidate *candidate, int socket)
{
    return ((int64_t)candidate->rank << 48) + ((int64_t)candidate->lacking << 36) +
           ((int64_t)!candidate->affinity << 32) + ((int64_t)(candidate->socket != socket) << 24) -
           (candidate->affinity << 8);
}

/* All else being equal, a set leaves linked GPUs together for a later request. */
static int64_t count_cut_links(const struct attempt *attempt, const struct candidate *candidates,
                               size_t n)
{
    int64_t cut = 0;

    EACH (taken, candidates, n) {
        EACH (left, candidates, taken->chosen && taken->n_links ? n : 0) {
            size_t index = (size_t)attempt->list->at[left->position].index;
            cut += !left->chosen && index < taken->n_links && taken->links[index] > 0;
        }
    }
    return min_of(cut, 255);
}

/* Grows a set from the seed, greedily. Returns its cost, or INT64_MAX if it stays too small. */
static int64_t grow_set(const struct attempt *attempt, struct candidate *candidates, size_t n,
                        size_t seed, int64_t count)
{
    struct wants quota = copy_wants(attempt->pool, &attempt->quota);
    struct candidate *next = &candidates[seed];
    int socket = next->socket;
    int64_t total = 0;

    EACH (candidate, candidates, n) {
        candidate->chosen = false;
        candidate->affinity = 0;
    }
    for (; next && count > 0; count--) {
        const struct candidate *last = next;
        total += cost(next, socket);
        next->chosen = true;
        quota_spend(attempt->list, &quota, &attempt->list->at[next->position]);
        next = NULL;
        for (size_t i = 0; count > 1 && i < n; i++) {
            const struct gres *gres = &attempt->list->at[candidates[i].position];
            if ((size_t)gres->index < last->n_links)
                candidates[i].affinity += max_of(last->links[gres->index], 0);
            if (!candidates[i].chosen && quota_left(attempt->list, &quota, gres) &&
                (!next || cost(&candidates[i], socket) < cost(next, socket)))
                next = &candidates[i];
        }
    }
    return count ? INT64_MAX : total + count_cut_links(attempt, candidates, n);
}

static bool take_devices(struct attempt *attempt, const struct want *want,
                         struct candidate *candidates, size_t n)
{
    int64_t best_cost = INT64_MAX;
    size_t best = 0;

    for (size_t seed = 0; seed < n && want->count <= (int64_t)n; seed++) {
        const struct candidate *a = &candidates[seed], *before = seed ? a - 1 : NULL;
        /* Alike neighbours, such as the slices of one GPU, would grow alike sets. */
        if (before && !a->n_links && a->socket == before->socket && a->rank == before->rank &&
            a->lacking == before->lacking)
            continue;
        int64_t set_cost = grow_set(attempt, candidates, n, seed, want->count);
        if (set_cost < best_cost) {
            best_cost = set_cost;
            best = seed;
        }
    }
    if (best_cost == INT64_MAX)
        return false;
    (void)grow_set(attempt, candidates, n, best, want->count);
    EACH (candidate, candidates, n)
        if (candidate->chosen)
            take(attempt, candidate->position, 1);
    return true;
}

static bool take_counted(struct attempt *attempt, const struct want *want)
{
    int64_t left = want->count;

    for (size_t i = 0; left && i < attempt->list->n; i++) {
        int64_t count = min_of(available(attempt, want, i), left);
        if (count)
            take(attempt, i, count);
        left -= count;
    }
    return !left;
}

static bool take_want(struct attempt *attempt, const struct want *want)
{
    struct idset unused = cores_free(attempt->ledger);
    struct idset free_cores = idset_without(&unused, &attempt->ledger->cores_awaited);
    struct candidate *candidates = NULL;
    size_t n = 0;

    if (!want->count)
        return true;
    if (gres_name_is_shared(want->name))
        return take_shares(attempt, want, want->count, &free_cores);
    if (is_by_memory(attempt, want)) {
        int64_t left = want->count;
        while (left && take_shares(attempt, want, 1, &free_cores))
            left--;
        return !left;
    }
    for (size_t i = 0; i < attempt->list->n; i++)
        if (attempt->list->at[i].index != NO_INDEX && available(attempt, want, i))
            *PUSH(attempt->pool, candidates, n) = candidate_at(attempt, want, i, &free_cores);
    return take_devices(attempt, want, candidates, n) || take_counted(attempt, want);
}

/* Items that name an index or a type go first, so that an untyped one cannot take their GRES. */
static int turn_of(const struct demand *demand, const struct want *want, bool shares_first)
{
    if (want == demand->wants.at && !idset_empty(&demand->indexes))
        return 0;
    if (gres_name_is_shared(want->name))
        return shares_first ? 1 : LAST_TURN;
    return want->type ? 2 : 3;
}

static int64_t *pick_in_turn(struct pool *pool, const struct ledger *ledger,
                             const struct demand *demand, struct wants quota, bool reversed)
{
    const struct gres_list *list = &ledger->inventory->gres;
    struct attempt attempt = {.pool = pool,
                              .ledger = ledger,
                              .list = list,
                              .demand = demand,
                              .counts = pool_alloc(pool, list->n, sizeof(int64_t)),
                              .quota = copy_wants(pool, &quota)};

    for (size_t i = 0; i < list->n; i++)
        if (ledger->used[i])
            note_use(&attempt, &list->at[i]);
    for (int turn = 0; turn <= LAST_TURN; turn++) {
        for (size_t i = 0, n = demand->wants.n; i < n; i++) {
            const struct want *want = &demand->wants.at[reversed ? n - 1 - i : i];
            if (turn == turn_of(demand, want, reversed) && !take_want(&attempt, want))
                return NULL;
        }
    }
    return attempt.counts;
}

/* Shards, mps and whole GPUs can each take the only GPU that another could use: try two orders. */
int64_t *pick_gres(struct pool *pool, const struct ledger *ledger, const struct demand *demand,
                   struct wants quota)
{
    int64_t *counts = pick_in_turn(pool, ledger, demand, quota, false);

    return counts || demand->wants.n < 2 ? counts : pick_in_turn(pool, ledger, demand, quota, true);
}
