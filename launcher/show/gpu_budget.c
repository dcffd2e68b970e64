#include "launcher/show/gpu_budget.h"

#include "launcher/allocate/share_accounts.h"
#include "launcher/common/grants.h"

const char *const way_names[] = {"none", "watch", "driver", "dmem", "advisory", "scheduler"};

struct share_rules share_rules_of(const struct view *view)
{
    const struct settings *settings = &view->policy.everyone;

    /* A view of the files alone has no record of the node. */
    return (struct share_rules){
        .by_scheduler = !has_leases(view->node.source),
        .advisory = settings->of[SET_GPU_MEMORY].value == GPU_MEMORY_ADVISORY,
        .unenforced =
            view->node.name ? !view_enforces(view) : settings->of[SET_MODE].value == MODE_AUDIT};
}

enum way way_of(struct share_rules rules, const struct gres *gpu)
{
    if (rules.by_scheduler)
        return WAY_SCHEDULER;
    if (gpu->room && (rules.advisory || (rules.unenforced && gpu->keeping)))
        return WAY_ADVISORY;
    return (enum way)gpu->keeping;
}

static int64_t share_within(enum way way, int64_t room)
{
    return way == WAY_NONE || way == WAY_SCHEDULER ? 0 : share_fitting(room);
}

int64_t most_share_of(struct share_rules rules, const struct gres *gpu)
{
    return gres_is_shared(gpu) ? 0 : share_within(way_of(rules, gpu), gpu->room);
}

static struct budget_share measure(const struct usage *usage, const struct share *share,
                                   const struct budget *budget)
{
    struct budget_share measured = {share->grant, share->held->share, share->held->room, .used = -1,
                                    .way = budget->way};

    EACH (use, usage->shares, usage->n_shares) {
        if (use->index != budget->gpu->index || !streq(use->id, share->grant->id))
            continue;
        measured.used = use->used;
        measured.over = max_of(use->used - measured.limit, 0);
        measured.way = use->keeping ? (enum way)use->keeping : measured.way;
    }
    return measured;
}

static void add_holder(struct pool *pool, const struct usage *usage, const struct share *share,
                       struct budget *budget)
{
    const struct gres *held = share->held;

    if (held->share)
        *PUSH(pool, budget->shares, budget->n_shares) = measure(usage, share, budget);
    if (held->no_consume)
        return;
    budget->leased += held->share ? held->room
                      : gres_is_shared(held)
                          ? (int64_t)((double)budget->usable * gres_fraction(held))
                          : budget->size;
}

/* By the queue's own sums, so that what is shown to fit does. */
static int64_t used_outside(const struct budget *budget)
{
    struct share_account all = {.held = &(struct gres){.room = budget->leased},
                                .used = budget->leased};

    EACH (share, budget->shares, budget->n_shares)
        all.used -= share->used < 0 ? 0 : max_of(share->limit - share->used, 0);
    return accounts_unbooked(
        &(struct gpu_accounts){.at = &all, .n = 1, .in_use = budget->used, .is_charged = true});
}

struct budget budget_of(struct pool *pool, const struct budget_facts *facts,
                        const struct occupancy *gpu, bool is_closed)
{
    const struct gres *gres = gpu->gres;
    struct budget budget = {gres, gres->memory, .used = -1, .way = way_of(facts->rules, gres)};

    if (!gres_is_gpu(gres) || gres_is_shared(gres) || !gres->memory)
        return (struct budget){.gpu = gres};
    budget.usable = gres->room;
    EACH (load, facts->usage->loads, facts->usage->n_loads)
        if (load->index == gres->index && load->memory_total)
            budget.used = load->memory_used;
    EACH (entry, facts->list, facts->n)
        if (gres_is_gpu(entry->gres) && entry->gres->index == gres->index)
            EACH (share, entry->shares.at, entry->shares.n)
                add_holder(pool, facts->usage, share, &budget);
    /* A grant from an older inventory has its device. */
    if (gpu->rival && !budget.leased)
        budget.leased = budget.size;
    budget.leased = min_of(budget.leased, budget.size);
    budget.outside = used_outside(&budget);
    budget.free = max_of(budget.usable - budget.leased - budget.outside, 0);
    budget.fits = is_closed || gpu->rival ? 0 : share_within(budget.way, budget.free);
    return budget;
}
