#include "pam_gres/confine/scope.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

int scope_locate(struct pool *pool, struct scope *scope, const char *slice, const char *unit,
                 struct error *error)
{
    scope->unit = unit;
    scope->cgroup = slice && unit ? pool_printf(pool, "%s/%s", slice, unit) : NULL;
    return scope->cgroup ? 0 : fail_memory(error);
}

int scope_start(struct pool *pool, sd_bus *bus, const struct node *node, const struct scope *scope,
                struct new_scope unit, struct error *error)
{
    const char *slice =
        pool_strndup(pool, scope->cgroup, strlen(scope->cgroup) - strlen(scope->unit) - 1);

    if (!slice || (node && limits_of_scope(pool, node, scope, &unit.limits) < 0))
        return fail_memory(error);
    unit.unit = scope->unit;
    unit.slice = basename(slice);
    int r = unit_start_scope(bus, &unit, error);
    return r < 0 || !node ? r : scope_verify(pool, node, scope, unit.pid, error);
}

int scope_verify(struct pool *pool, const struct node *node, const struct scope *scope, pid_t pid,
                 struct error *error)
{
    bool from_inside = pid == getpid();

    if (!streq(cgroup_of_process(pool, pid), scope->cgroup))
        return fail(error, ESRCH, "the process is not in %s", scope->unit);
    int r = verify_memory(pool, scope->cgroup, scope->memory, error);
    if (r >= 0)
        r = verify_cpus(pool, scope->cgroup, &scope->cpus, error);
    if (r < 0 || !scope_is_filtered(scope))
        return r;

    r = from_inside ? verify_only(pool, node, &scope->files, error) : 0;
    /* Those verdicts could be the fence's alone, which widens with the user's next grant. */
    if (r >= 0)
        r = verify_filter_attached(pool, scope->cgroup, 0, error);
    return r < 0 || !from_inside ? r : verify_reachable(&scope->files, error);
}
