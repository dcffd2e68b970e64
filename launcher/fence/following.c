#include "launcher/fence/following.h"

#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/state/terms.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/inner_slice.h"
#include "pam_gres/confine/cgroup.h"

/* A container can start again after its lease is gone. */
static bool is_slice_of_ended_grants(const struct holdings *holdings, const struct scope *scope)
{
    EACH_STRING (id, scope->grants)
        if (holdings_find(holdings, *id) || strv_has(&holdings->damaged_ids, *id))
            return false;
    return scope->grants.n && ends_with(scope->unit, ".slice");
}

bool scope_follow(struct pool *pool, const struct holdings *holdings, int64_t cap,
                  struct scope *scope)
{
    if (is_slice_of_ended_grants(holdings, scope))
        *scope = (struct scope){.unit = scope->unit, .cgroup = scope->cgroup};
    bool changed = !scope_is_filtered(scope);

    scope->follows |= changed;
    scope->follows_late |= changed && scope->lost;
    /* Only a scope that began in a grant is held to the CPUs and the memory of its grants. */
    EACH (grant, holdings->grants, scope->follows && scope->grants.n ? holdings->n_grants : 0) {
        int64_t memory = lower_limit(cap, grant->memory);
        if (!grant_joinable(grant) || strv_has(&scope->grants, grant->id))
            continue;
        strv_add(pool, &scope->grants, grant->id);
        if (!idset_empty(&scope->cpus))
            idset_merge(&scope->cpus, &grant->cpus);
        scope->memory = scope->memory && memory ? scope->memory + memory : 0;
        changed = true;
    }
    return scope_follow_files(pool, holdings, scope) > 0 || changed;
}

/* Until the module is done with a login, every process in the login's scope belongs to root. */
static bool is_settled_login(struct pool *pool, const char *unit, const char *cgroup)
{
    struct pids pids = {0};
    uid_t uid;
    bool only;

    if (after_prefix(unit, "session-") ||
        (after_prefix(unit, "gres-") && !after_prefix(unit, "gres-run-") &&
         ends_with(unit, ".scope")))
        (void)pids_in_cgroup(pool, cgroup, &(struct strv){0}, &pids);
    EACH (pid, pids.at, pids.n)
        if (process_uid(*pid, &uid, &only) && uid != 0)
            return true;
    return false;
}

/* Adds what has no record: logins from before gres setup, and containers that Docker restarted. */
static void add_unrecorded(struct view *view, uid_t uid, const struct strv *desktop,
                           struct places *places)
{
    struct strv units = {0};
    uid_t owner;

    (void)cgroup_children(view->pool, places->slice, &units);
    EACH_STRING (unit, units) {
        const char *cgroup = cgroup_of_user(view->pool, uid, *unit);
        if (places_scope_of(places, cgroup) || strv_has(desktop, cgroup))
            continue;
        bool is_slice = inner_slice_parse(*unit, "", &owner) &&
                        !inner_slice_parse(*unit, SLICE_OF_SERVICE, &owner);
        /* The module may have recorded this scope since the places were read. */
        if ((is_slice ? cgroup_populated(view->pool, cgroup)
                      : is_settled_login(view->pool, *unit, cgroup)) &&
            access(store_user_path(&view->store, uid, "scope.", *unit), F_OK) < 0)
            *PUSH(view->pool, places->scopes.at, places->scopes.n) =
                (struct scope){.unit = *unit, .cgroup = cgroup};
    }
}

/* A console's login is on record, and becomes a desktop when a compositor starts in it. */
static void free_desktop(struct view *view, uid_t uid, const struct strv *desktop,
                         struct places *places)
{
    size_t kept = 0;

    EACH (scope, places->scopes.at, places->scopes.n) {
        if (strv_has(desktop, scope->cgroup) &&
            systemd_limit(view, scope->unit, &(struct limits){0}, LIMIT_ALL) >= 0)
            store_remove(&view->store, uid, "scope.", scope->unit);
        else
            places->scopes.at[kept++] = *scope;
    }
    places->scopes.n = kept;
}

void scopes_follow(struct view *view, const struct holdings *holdings, const struct strv *desktop,
                   struct places *places)
{
    bool leases = has_leases(view->node.source);
    int64_t cap = terms_load(view, holdings->uid).memory.login;
    struct error before = view->error;

    free_desktop(view, holdings->uid, desktop, places);
    if (leases)
        add_unrecorded(view, holdings->uid, desktop, places);
    EACH (scope, places->scopes.at, places->scopes.n) {
        struct limits limits;
        if (leases ? !scope_follow(view->pool, holdings, cap, scope) : !scope->follows)
            continue;
        scope->follows &= leases;
        limits_of_scope(view->pool, &view->node, scope, &limits);
        /* Save last, so that a failed change is retried. A scope that has ended is no fault. */
        if ((systemd_limit(view, scope->unit, &limits,
                           scope->grants.n || ends_with(scope->unit, ".slice")
                               ? LIMIT_ALL
                               : LIMIT_DEVICES) < 0 ||
             store_save_scope(&view->store, holdings->uid, scope, &view->error) < 0) &&
            cgroup_populated(view->pool, scope->cgroup))
            log_problem("%s", view->error.text);
    }
    view->error = before;
}
