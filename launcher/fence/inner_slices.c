#include "launcher/fence/inner_slices.h"

#include <fcntl.h>
#include <stdlib.h>

#include "launcher/fence/following.h"
#include "launcher/records/lock.h"
#include "launcher/records/systemd.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/inner_slice.h"
#include "pam_gres/confine/cgroup.h"

/* Two minutes for a daemon or a restarting container to arrive, plus the minute between checks. */
#define UNUSED_SECONDS 190

static const char *drop_ins_of(struct pool *pool, const char *unit)
{
    return pool_printf(pool, RUNTIME_DROP_INS "/%s.d", unit);
}

bool inner_slice_keep(struct view *view, const char *unit)
{
    return utimensat(AT_FDCWD, drop_ins_of(view->pool, unit), NULL, 0) == 0;
}

int inner_slice_prepare(struct view *view, uid_t uid, const char *unit, const char *starter)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    const char *cgroup = cgroup_of_user(view->pool, uid, unit);
    struct holdings holdings;
    struct places places;
    struct limits limits;
    int r = lock < 0 ? lock : store_load_holdings(&view->store, uid, &holdings, &view->error);

    if (r >= 0)
        r = places_load(view, uid, &places);
    if (r < 0 || !holdings.fenced || cgroup_populated(view->pool, cgroup))
        return r;
    const struct scope *own = places_scope_of(&places, starter);
    struct scope scope = own ? *own : (struct scope){0};

    scope.unit = unit;
    scope.cgroup = cgroup;
    scope.shell = false;
    scope.leader = scope.parent = (struct process_id){0};
    EACH_STRING (id, scope.grants) {
        const struct grant *grant = holdings_find(&holdings, *id);
        if (scope.command && (!grant || grant->state == GRANT_ENDING))
            return fail(&view->error, ESTALE, "lease %s has just ended", *id);
    }
    (void)scope_follow(view->pool, &holdings, 0, &scope);
    limits_of_scope(view->pool, &view->node, &scope, &limits);
    r = systemd_limit(view, unit, &limits, LIMIT_ALL);
    return r < 0 ? r : store_save_scope(&view->store, uid, &scope, &view->error);
}

static void remove_if_unused(struct view *view, uid_t uid, const char *unit)
{
    const char *directory = drop_ins_of(view->pool, unit);
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    struct stat status;

    if (cgroup_populated(view->pool, cgroup_of_user(view->pool, uid, unit)))
        (void)inner_slice_keep(view, unit);
    if (lock < 0 || stat(directory, &status) < 0 ||
        llabs(time(NULL) - status.st_mtime) < UNUSED_SECONDS)
        return;
    struct strv names = names_in(view->pool, "%s", directory);
    store_remove(&view->store, uid, "scope.", unit);
    EACH_STRING (name, names)
        (void)unlink(pool_printf(view->pool, "%s/%s", directory, *name));
    (void)rmdir(directory);
}

void inner_slices_tidy(struct view *view)
{
    struct strv names = names_in(view->pool, RUNTIME_DROP_INS);
    uid_t uid;

    EACH_STRING (name, names) {
        const char *unit = pool_strndup(
            view->pool, *name, strlen(*name) - (ends_with(*name, ".d") ? strlen(".d") : 0));
        if (inner_slice_parse(unit, "", &uid))
            remove_if_unused(view, uid, unit);
    }
}
