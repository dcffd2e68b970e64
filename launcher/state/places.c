#include "launcher/state/places.h"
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
        if (cgroup_populated(view->pool, scope->cgroup))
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

const struct scope *places_scope_of(const struct places *places, const char *cgroup)
{
    EACH (scope, places->scopes.at, places->scopes.n)
        if (cgroup_within(cgroup, scope->cgroup))
            return scope;
    return NULL;
}
