#include "launcher/ending/leavers.h"

#include "launcher/holders/desktops.h"
#include "launcher/holders/share_use.h"
#include "pam_gres/confine/cgroup.h"

#define SEARCH_TIME (5 * USEC_PER_SEC)

struct pass {
    struct pool *pool;
    const struct grant *ending;
    struct holdings holdings;
    struct places places;
    struct desktops desktops;
};

/* One that another lease covers stays. Another lease that is ending has its own grace. */
static bool goes_with_lease(const struct pass *pass, const struct strv *leases)
{
    EACH_STRING (id, *leases)
        if (!streq(*id, pass->ending->id) &&
            holdings_find(&pass->holdings, *id)->state != GRANT_ENDING)
            return false;
    return !leases->n || strv_has(leases, pass->ending->id);
}

static bool stays(struct pass *pass, const struct holder *holder)
{
    EACH_STRING (file, holder->files) {
        struct strv leases = leases_of_process(pass->pool, &pass->holdings, &pass->places,
                                               holder->process.id.pid, *file);
        if (goes_with_lease(pass, &leases))
            return false;
    }
    return true;
}

/* A login works under all of its reservations, and what is left of those may be too small. */
static void add_users(struct pass *pass, const struct drivers *work, const char *file,
                      bool keeps_shares, struct holders *leavers)
{
    struct gpu_accounts rest = {0};

    EACH (lease, pass->holdings.grants, pass->holdings.n_grants)
        EACH (held, lease->gres, lease->state == GRANT_ENDING ? 0 : lease->n_gres)
            if (held->share && strv_has(&held->files, file))
                *PUSH(pass->pool, rest.at, rest.n) = (struct share_account){lease, held, 0};
    EACH (context, work->contexts, work->n_contexts) {
        if (!streq(context->file, file) ||
            !cgroup_within(cgroup_of_process(pass->pool, context->pid), pass->places.slice))
            continue;
        struct strv leases =
            leases_of_process(pass->pool, &pass->holdings, &pass->places, context->pid, file);
        if (goes_with_lease(pass, &leases))
            holders_add_context(pass->pool, leavers, context);
        else
            *PUSH(pass->pool, rest.claims, rest.n_claims) = (struct share_claim){*context, leases};
    }
    if (!keeps_shares || !rest.n)
        return;
    size_t misfits = accounts_refit(&rest, pass->ending->id);
    EACH (claim, rest.claims, misfits)
        holders_add_context(pass->pool, leavers, &claim->context);
}

static bool is_overlooked(void *data, const struct holder *holder)
{
    struct pass *pass = data;

    return stays(pass, holder) || desktop_only_draws(&pass->desktops, holder);
}

struct holders leavers_find(struct pool *pool, struct view *view, const struct grant *ending,
                            const struct end_plan *plan, const struct drivers *work)
{
    struct view own = *view;
    struct pass pass = {.pool = pool, .ending = ending};
    struct search search = {.pool = pool,
                            .deadline = monotonic_usec() + SEARCH_TIME,
                            .overlooks = is_overlooked,
                            .data = &pass};
    struct strv kept = {0};

    own.pool = own.store.pool = pool;
    if (!KIND(ending)->is_lease || !grant_shares_a_gpu(ending) || !plan->search.n ||
        store_load_holdings(&own.store, ending->uid, &pass.holdings, &own.error) < 0)
        return (struct holders){0};
    struct strv released = released_files(pool, ending, &pass.holdings);
    EACH (gres, ending->gres, ending->n_gres) {
        if (!gres_is_gpu(gres) || gres->withheld || gres_is_used_through(gres, &released))
            continue;
        const struct driver_gpu *gpu = drivers_find(work, gres);
        if (gpu)
            strv_add_new(pool, &kept, gpu->file);
        /* An open file is no proof of work, so it counts only where the driver does not tell. */
        EACH (file, gres->files.at,
              (gpu && gpu->lists) || work->fault || plan->only_users ? 0 : gres->files.n)
            if (gres_is_used_through(gres, &(struct strv){file, 1}))
                search_add_file(&search, &view->node, *file);
    }
    if ((!kept.n && !search.n_files) || places_load(&own, ending->uid, &pass.places) < 0)
        return (struct holders){0};

    pass.desktops = desktops_load(pool, view);
    struct holders leavers = holders_in_cgroup(&search, pass.places.slice, &(struct strv){0});
    EACH_STRING (file, kept)
        add_users(&pass, work, *file, view_keeps_shares(view), &leavers);
    return leavers;
}
