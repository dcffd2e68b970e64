#include "launcher/holders/share_use.h"

#include "launcher/holders/desktops.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"

#define MOST_ANCESTORS 16

static bool has_file(const struct grant *lease, const char *file)
{
    EACH (gres, lease->gres, lease->n_gres)
        if (!gres->withheld && strv_has(&gres->files, file))
            return true;
    return false;
}

static bool is_in_scope(const struct grant *lease, const struct scope *scope)
{
    return strv_has(&scope->grants, lease->id) || (scope->follows && KIND(lease)->joinable);
}

struct strv leases_behind(struct pool *pool, const struct holdings *holdings,
                          const struct scope *scope, const char *named, const char *file)
{
    struct strv names = split(pool, named, ","), own = {0}, reserved = {0}, all = {0};

    EACH (lease, holdings->grants, holdings->n_grants) {
        if (!has_file(lease, file))
            continue;
        /* What a command leaves behind comes to follow the reservations, but is not theirs. */
        if (scope && scope->command && streq(scope->lost, lease->id) && scope->follows)
            return split(pool, lease->id, ",");
        if (scope ? is_in_scope(lease, scope) : strv_has(&names, lease->id))
            strv_add(pool, &own, lease->id);
        if (KIND(lease)->joinable)
            strv_add(pool, &reserved, lease->id);
        strv_add(pool, &all, lease->id);
    }
    struct strv found = own.n || scope ? own : reserved.n ? reserved : all;
    strv_sort(&found);
    return found;
}

/* A rootless container has its own variables, and its monitor those of the command that made it. */
static const char *inherited_grant(struct pool *pool, pid_t pid, const char *slice)
{
    struct process process;

    for (int step = 0;
         step < MOST_ANCESTORS && cgroup_within(cgroup_of_process(pool, pid), slice) &&
         process_read(pid, &process);
         step++, pid = process.parent) {
        struct strv variables = process_words(pool, pid, "environ");
        EACH_STRING (variable, variables)
            if (after_prefix(*variable, "GRES_GRANT="))
                return after_prefix(*variable, "GRES_GRANT=");
    }
    return NULL;
}

struct strv leases_of_process(struct pool *pool, const struct holdings *holdings,
                              const struct places *places, pid_t pid, const char *file)
{
    const struct scope *scope = places_scope_of(places, cgroup_of_process(pool, pid));

    if (scope && scope_is_filtered(scope))
        return leases_behind(pool, holdings, scope, NULL, file);
    const char *named = holdings->n_grants > 1 ? inherited_grant(pool, pid, places->slice) : NULL;
    return leases_behind(pool, holdings, NULL, named, file);
}

struct measuring {
    struct view *view;
    const struct all_records *records;
    struct places *places; /* parallel to the users; loaded when first needed */
    struct drivers work;
};

/* Returns false if a grant has the GPU without a share. */
static bool open_accounts(struct measuring *measuring, struct gpu_accounts *accounts)
{
    EACH_GRANT (lease, measuring->records) {
        EACH (held, lease->gres, lease->n_gres) {
            if (held->withheld || !gres_is_gpu(held) || !gres_overlap(held, accounts->gpu))
                continue;
            if (!held->share)
                return false;
            *PUSH(measuring->view->pool, accounts->at, accounts->n) =
                (struct share_account){lease, held, 0};
        }
    }
    return true;
}

static struct share_claim claim_of(struct measuring *measuring, const struct gpu_context *context)
{
    const struct all_records *records = measuring->records;
    struct pool *pool = measuring->view->pool;
    struct share_claim claim = {.context = *context};
    const char *cgroup = cgroup_of_process(pool, context->pid);

    EACH (holdings, records->users, records->n_users) {
        struct places *places = &measuring->places[holdings - records->users];
        if (!holdings->n_grants ||
            !cgroup_within(cgroup, cgroup_of_user(pool, holdings->uid, NULL)))
            continue;
        if (!places->slice)
            (void)places_load(measuring->view, holdings->uid, places);
        claim.leases = leases_of_process(pool, holdings, places, context->pid, context->file);
        /* It has had the GPU open since a lease that is over. */
        const struct scope *scope = places_scope_of(places, cgroup);
        if (!claim.leases.n && scope && (scope->follows || !scope->grants.n))
            claim.leases = leases_behind(pool, holdings, NULL, NULL, context->file);
    }
    return claim;
}

static void charge_contexts(struct measuring *measuring, const char *file,
                            struct gpu_accounts *accounts)
{
    EACH (context, measuring->work.contexts, accounts->n ? measuring->work.n_contexts : 0)
        if (streq(context->file, file))
            *PUSH(measuring->view->pool, accounts->claims, accounts->n_claims) =
                claim_of(measuring, context);
    accounts_charge(accounts);
}

struct node_accounts shares_measure(struct view *view, const struct all_records *records)
{
    struct desktops desktops = desktops_load(view->pool, view);
    struct measuring measuring = {view, records,
                                  pool_alloc(view->pool, records->n_users, sizeof(struct places)),
                                  desktops_hide_drawing(&desktops, &view->drivers)};
    struct node_accounts all = {0};

    EACH (gres, view->inventory.gres.at, view->inventory.gres.n) {
        const struct driver_gpu *gpu = drivers_find(&view->drivers, gres);
        struct gpu_accounts accounts = {.gpu = gres, .in_use = gpu ? gpu->memory_used : 0};
        if (!gpu || !gpu->memory_total || !gres->room || gres_is_shared(gres) ||
            !open_accounts(&measuring, &accounts))
            continue;
        if (gpu->lists)
            charge_contexts(&measuring, gpu->file, &accounts);
        *PUSH(view->pool, all.at, all.n) = accounts;
    }
    return all;
}
