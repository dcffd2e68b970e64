#include "launcher/ending/holders_to_end.h"

#include "launcher/holders/desktops.h"
#include "launcher/holders/spared.h"
#include "launcher/records/lock.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"

#define SEARCH_TIME (30 * USEC_PER_SEC)

/* One search of one cgroup. */
struct pass {
    struct pool *pool;
    const struct end_plan *plan;
    struct desktops desktops;
    struct strv behind_fault; /* of the grant's files */
    struct sparing sparing;
    struct spared spared;
};

static bool has_a_gpu(const struct grant *grant)
{
    EACH (gres, grant->gres, grant->n_gres)
        if (gres_is_gpu(gres))
            return true;
    return false;
}

int load_released_files(struct pool *pool, struct view *view, const struct grant *grant,
                        struct strv *ret)
{
    struct store store = {pool, view->store.directory};
    struct holdings holdings;

    int r = store_load_holdings(&store, grant->uid, &holdings, &view->error);
    *ret = r < 0 ? (struct strv){0} : released_files(pool, grant, &holdings);
    return r;
}

static struct sparing load_sparing(struct pool *pool, struct view *view, const struct grant *grant,
                                   const struct drivers *drivers)
{
    struct store store = {pool, view->store.directory};
    struct sparing sparing = {.drivers = drivers, .earlier = spared_load(view, grant->uid).holders};
    struct holdings holdings = {0};

    (void)store_load_holdings(&store, grant->uid, &holdings, &(struct error){0});
    EACH (other, holdings.grants, holdings.n_grants)
        if (other->state != GRANT_ENDING)
            grant_add_files(pool, other, &sparing.kept);
    /* The driver's lists say nothing about a device whose file now has another number. */
    if (!grant->n_former)
        sparing_add_released(pool, &sparing, grant);
    return sparing;
}

/* Whether it may well be innocent, and can be judged once the driver has its lists again. */
static bool awaits_the_driver(const struct pass *pass, const struct holder *holder)
{
    return strv_within(&holder->files, &pass->behind_fault) &&
           (pass->plan->only_users || pass->sparing.kept.n ||
            spared_earlier(&pass->sparing, holder) ||
            desktop_has(&pass->desktops, holder->process.id.pid));
}

static bool spare(void *data, const struct holder *holder)
{
    struct pass *pass = data;

    if (pass->plan->apart.n &&
        cgroup_is_among(cgroup_of_process(pass->pool, holder->process.id.pid), &pass->plan->apart))
        return true;
    /* signal_contexts() finds the processes that really use the GPU. */
    if (pass->plan->only_users &&
        (pass->sparing.drivers->silence || strv_within(&holder->files, &pass->sparing.released)))
        return true;

    if (desktop_only_draws(&pass->desktops, holder))
        strv_add_except(pass->pool, &pass->spared.early, &holder->files, &(struct strv){0});
    else if (awaits_the_driver(pass, holder))
        strv_add_except(pass->pool, &pass->spared.released, &holder->files, &(struct strv){0});
    else if (is_to_be_spared(&pass->sparing, holder))
        strv_add_except(pass->pool, &pass->spared.released, &pass->sparing.released,
                        &(struct strv){0});
    else
        return false;
    if (!pass->plan->only_users)
        *PUSH(pass->pool, pass->spared.holders.at, pass->spared.holders.n) = *holder;
    return true;
}

/*
 * The driver's answer can spare a process, so it is worth a longer wait. A slow driver is asked
 * only once, or the worker would run out of time before SIGKILL.
 */
void ask_drivers_for_end(struct view *view, const struct grant *grant, const struct end_plan *plan)
{
    FATAL_POOL(pool);
    bool populated = false;

    EACH_STRING (cgroup, plan->search)
        populated = populated || cgroup_populated(&pool, *cgroup);
    if (populated && has_a_gpu(grant) &&
        !(view->drivers.asked && view->drivers.took > LONG_DRIVER_PATIENCE))
        view_ask_drivers(view, 0, LONG_DRIVER_PATIENCE);
}

/*
 * Also searches for a file's former number, unless a file that the user keeps now has that number.
 */
static struct search search_for(struct pool *pool, struct view *view, const struct grant *grant,
                                const struct strv *files)
{
    struct search search = {.pool = pool, .deadline = monotonic_usec() + SEARCH_TIME};
    struct store store = {pool, view->store.directory};
    const struct node *node = &view->node;
    struct holdings holdings = {0};
    struct limits kept = {0};

    EACH_STRING (file, *files)
        search_add_file(&search, node, *file);
    (void)store_load_holdings(&store, grant->uid, &holdings, &(struct error){0});
    /* A file may have got another number since the end began. */
    grant = holdings_find(&holdings, grant->id) ? holdings_find(&holdings, grant->id) : grant;
    limits_allow(pool, node, &holdings.fence.files, &kept);
    EACH (former, grant->former, grant->n_former)
        if (strv_has(files, former->path) && !strv_has(&kept.devices, former->number))
            search_add_number(&search, former);
    return search;
}

int find_holders_to_end(struct pool *pool, struct view *view, const struct grant *grant,
                        const struct end_plan *plan, const char *cgroup, struct holders *ret)
{
    struct strv before, after, regained = {0};

    int r = load_released_files(pool, view, grant, &before);
    if (r < 0)
        return r;
    struct search search = search_for(pool, view, grant, &before);
    struct pass pass = {.pool = pool, .plan = plan, .desktops = desktops_load(pool, view)};
    struct drivers work = desktops_hide_drawing(&pass.desktops, &view->drivers);
    pass.behind_fault = files_behind_fault(pool, &work, grant->gres, grant->n_gres);
    pass.sparing = load_sparing(pool, view, grant, &work);
    search.overlooks = spare;
    search.data = &pass;
    *ret = holders_in_cgroup(&search, cgroup, &plan->others);
    /* Another grant's scope cannot open the files, so fast forking there is not evasion. */
    ret->evasive &= !strv_has(&plan->others, cgroup);

    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);
    r = lock < 0 ? lock : load_released_files(pool, view, grant, &after);
    if (r >= 0 && pass.spared.holders.n)
        r = spared_add(view, grant->uid, &pass.spared);
    if (r < 0)
        return r;
    strv_add_except(pool, &regained, &before, &after);
    size_t kept = 0;
    EACH (holder, ret->at, ret->n) {
        struct strv files = {0};
        strv_add_except(pool, &files, &holder->files, &regained);
        holder->files = files;
        if (files.n)
            ret->at[kept++] = *holder;
    }
    /* The search stopped at its first holders. If none of them counts now, it proves nothing. */
    if (ret->n && !kept)
        ret->cut_off = or_else(ret->cut_off, "their user has just got another grant");
    ret->n = kept;
    return take_fd(&lock);
}
