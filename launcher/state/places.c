#include "launcher/state/places.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/inner_slice.h"
#include "pam_gres/confine/cgroup.h"

bool slice_is_active(struct view *view, uid_t uid)
{
    /* Setting limits on a stopped slice leaves an empty cgroup behind, without them. */
    return cgroup_populated(view->pool, cgroup_of_user(view->pool, uid, NULL));
}

int places_load(struct view *view, uid_t uid, struct places *ret)
{
    struct scopes all = {0};

    *ret = (struct places){.slice = cgroup_of_user(view->pool, uid, NULL),
                           .active = slice_is_active(view, uid)};
    int r = store_load_scopes(&view->store, uid, &all, &view->error);
    EACH (scope, all.at, all.n) {
        scope->cgroup = or_else(scope->cgroup, cgroup_of_user(view->pool, uid, scope->unit));
        /* A slice waits for its container to start, or to start again. */
        if (ends_with(scope->unit, ".slice") || cgroup_populated(view->pool, scope->cgroup))
            *PUSH(view->pool, ret->scopes.at, ret->scopes.n) = *scope;
        else
            strv_add(view->pool, &ret->dead, scope->unit);
    }
    return r;
}

struct strv places_cgroups(struct pool *pool, const struct places *places, const char *grant_id)
{
    struct strv cgroups = {0};

    if (!grant_id)
        strv_add(pool, &cgroups, places->slice);
    EACH (scope, places->scopes.at, places->scopes.n)
        if (grant_id ? strv_has(&scope->grants, grant_id)
                     : !cgroup_within(scope->cgroup, places->slice))
            strv_add_new(pool, &cgroups, scope->cgroup);
    return cgroups;
}

int fence_list_units(struct pool *pool, const char *slice, struct strv *paths)
{
    struct strv units = {0};
    int r = cgroup_children(pool, slice, &units);

    EACH_STRING (unit, units) {
        struct strv scopes = {0};
        if (!inner_slice_parse(*unit, SLICE_OF_SERVICE, &(uid_t){0}))
            strv_add(pool, paths, *unit);
        else if (r >= 0)
            r = cgroup_children(pool, pool_printf(pool, "%s/%s", slice, *unit), &scopes);
        EACH_STRING (scope, scopes)
            strv_add(pool, paths, pool_printf(pool, "%s/%s", *unit, *scope));
    }
    return r;
}

const struct scope *places_scope_of(const struct places *places, const char *cgroup)
{
    EACH (scope, places->scopes.at, places->scopes.n)
        if (cgroup_within(cgroup, scope->cgroup))
            return scope;
    return NULL;
}

/* Podman leaves the lease for the user's manager, but its monitor keeps the variables. */
static void add_podman_monitors(struct pool *pool, const struct places *places,
                                const struct grant *lease, struct pids *pids)
{
    const char *parent =
        pool_printf(pool, "%s/user@%u.service/user.slice", places->slice, lease->uid);
    const char *variable = pool_printf(pool, "GRES_GRANT=%s", lease->id);
    struct strv units = {0};

    (void)cgroup_children(pool, parent, &units);
    EACH_STRING (unit, units) {
        struct pids members = {0};
        if (after_prefix(*unit, "libpod-conmon-"))
            (void)pids_in_cgroup(pool, pool_printf(pool, "%s/%s", parent, *unit), &(struct strv){0},
                                 &members);
        EACH (monitor, members.at, members.n ? 1 : 0) {
            struct strv environment = process_words(pool, *monitor, "environ");
            if (strv_has(&environment, variable))
                *PUSH(pool, pids->at, pids->n) = *monitor;
        }
    }
}

bool places_keep_lease(struct pool *pool, const struct places *places, const struct grant *lease,
                       pid_t *ret_witness)
{
    struct pids pids = {0};
    bool kept = false;

    EACH (scope, places->scopes.at, places->scopes.n) {
        if (scope->guest || !strv_has(&scope->grants, lease->id) ||
            !cgroup_populated(pool, scope->cgroup) ||
            (KIND(lease)->supervised && !ends_with(scope->unit, ".slice")))
            continue;
        kept = true;
        (void)pids_in_cgroup(pool, scope->cgroup, &(struct strv){0}, &pids);
    }
    if (!kept)
        add_podman_monitors(pool, places, lease, &pids);
    *ret_witness = pids.n ? pids.at[0] : 0;
    return kept || pids.n;
}

bool scope_is_being_ended(const struct store *store, uid_t uid, const char *unit)
{
    struct error ignored;
    struct scope scope;
    struct grant grant;

    if (store_load_scope(store, uid, unit, &scope, &ignored) < 0 || !scope.command)
        return false;
    EACH_STRING (id, scope.grants)
        if (store_load_grant(store, uid, *id, &grant, &ignored) >= 0 && grant.state == GRANT_ENDING)
            return true;
    return false;
}
