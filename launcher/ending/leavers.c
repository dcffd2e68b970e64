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

bool goes_with_lease(const struct holdings *holdings, const struct strv *leases,
                     const struct grant *ending)
{
    if (ending->cause == END_OVER_SHARE && strv_has(leases, ending->id))
        return true;
    EACH_STRING (id, *leases)
        if (!streq(*id, ending->id) && holdings_find(holdings, *id)->state != GRANT_ENDING)
            return false;
    /* Another lease that is ending has its own grace. */
    return !leases->n || strv_has(leases, ending->id);
}

static bool stays(struct pass *pass, const struct holder *holder)
{
    EACH_STRING (file, holder->files) {
        struct strv leases = leases_of_process(pass->pool, &pass->holdings, &pass->places,
                                               holder->process.id.pid, *file);
        if (goes_with_lease(&pass->holdings, &leases, pass->ending))
            return false;
    }
    return true;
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
        /* An open file is no proof of work, so it counts only where no driver ever tells. */
        EACH (file, gres->files.at,
              (gpu && gpu->has_figures) || plan->only_users ? 0 : gres->files.n)
            if (gres_is_used_through(gres, &(struct strv){file, 1}))
                search_add_file(&search, &view->node, *file);
    }
    if ((!kept.n && !search.n_files) || places_load(&own, ending->uid, &pass.places) < 0)
        return (struct holders){0};

    pass.desktops = desktops_load(pool, view);
    struct holders leavers = holders_in_cgroup(&search, pass.places.slice, &(struct strv){0});
    struct holders users = holders_of_contexts(pool, work, &kept, pass.places.slice);
    EACH (user, users.at, users.n)
        if (!stays(&pass, user))
            *PUSH(pool, leavers.at, leavers.n) = *user;
    return leavers;
}
