#include "launcher/fence/fence.h"

#include "launcher/fence/caps.h"
#include "launcher/fence/fence_memory.h"
#include "launcher/fence/following.h"
#include "launcher/fence/memory_nodes.h"
#include "launcher/fence/own_filter.h"
#include "launcher/fence/recover_grant.h"
#include "launcher/fence/suspension.h"
#include "launcher/holders/desktops.h"
#include "launcher/holders/screens.h"
#include "launcher/holders/spared.h"
#include "launcher/holders/strays.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/state/kept_fences.h"
#include "launcher/state/places.h"
#include "launcher/state/terms.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

/* One user, under LOCK_USER. */
struct fenced_user {
    struct view *view;
    uid_t uid;
    const char *slice;
    struct holdings holdings;
    struct places places;
    struct strv desktop;                 /* its cgroups */
    struct screens screens, old_screens; /* as wanted, and as on record */
    bool is_set;                         /* this sync has set the fence */
};

/* Failures are ignored: a scope can end at any moment, and the fence holds regardless. */
static void limit_scopes(struct fenced_user *user, unsigned which, bool lift)
{
    struct view *view = user->view;

    EACH (scope, user->places.scopes.at, user->places.scopes.n) {
        struct limits limits = {0};
        if (!lift)
            limits_of_scope(view->pool, &view->node, scope, &limits);
        if (!scope_is_filtered(scope) || scope->in_job)
            continue;
        (void)own_filter_hold_scope(view, scope, lift);
        (void)systemd_limit(view, scope->unit, &limits, which);
    }
}

static int lift(struct fenced_user *user)
{
    struct view *view = user->view;

    struct limits limits = {0};
    int r = fence_memory_limits(view, &user->holdings, 0, &limits);
    if (r >= 0)
        r = systemd_limit(view, user->slice, &limits, LIMIT_DEVICES | LIMIT_CPUS | r);
    if (r >= 0)
        r = fence_memory_nodes(view, user->uid, NULL);
    if (r < 0)
        return r;
    limit_scopes(user, LIMIT_ALL, true);
    store_remove(&view->store, user->uid, "fence", "");
    return screens_save(view, user->uid, &(struct screens){0});
}

static bool in_force(struct fenced_user *user, const struct fence *wanted)
{
    const struct fence *old = &user->holdings.fence;
    struct error ignored;

    return user->holdings.fenced && old->device_stamp == wanted->device_stamp &&
           screens_equal(&user->screens, &user->old_screens) && old->files.n == wanted->files.n &&
           strv_within(&old->files, &wanted->files) && idset_equal(&old->cpus, &wanted->cpus) &&
           old->memory == wanted->memory && old->own_filter == wanted->own_filter &&
           (!user->places.active ||
            verify_fence(user->view->pool, user->uid, wanted, &ignored) >= 0);
}

/* systemd makes a new filter for each change, so an unchanged id means that the change failed. */
static int read_back(struct fenced_user *user, const struct fence *fence, uint32_t filter_before)
{
    struct view *view = user->view;
    uint32_t filter = 0;

    int r = verify_filter_attached(view->pool, user->places.slice, fence->own_filter, &view->error);
    if (r >= 0)
        r = cgroup_filter_id(view->pool, user->places.slice, fence->own_filter, &filter,
                             &view->error);
    if (r >= 0 && filter == filter_before)
        r = fail(&view->error, EPERM, "the device filter did not take: %s kept its old one",
                 user->slice);
    if (r >= 0 && verify_fence(view->pool, user->uid, fence, &view->error) < 0)
        r = -ERANGE;
    /* A slice that has just stopped gets its limits when it starts again. */
    return slice_is_active(view, user->uid) ? r : 0;
}

/* What a desktop leaves behind may still have a screen's GPU open, and is watched from now on. */
static void record_screens(struct fenced_user *user)
{
    struct view *view = user->view;
    struct spared left = {0};

    if (screens_equal(&user->screens, &user->old_screens))
        return;
    strv_add_except(view->pool, &left.early, &user->old_screens.files, &user->screens.files);
    /* A full /run must not keep the fence from narrowing. */
    if ((left.early.n && user->places.active && spared_add(view, user->uid, &left) < 0) ||
        screens_save(view, user->uid, &user->screens) < 0)
        log_problem("%s", view->error.text);
}

static int apply(struct fenced_user *user, const struct fence *fence)
{
    struct view *view = user->view;
    struct limits limits = {.cpus = fence->cpus};
    struct node node = {.devices = view->node.devices, .n_devices = view->node.n_devices};
    struct fence unsure = *fence;
    uint32_t filter = 0;

    int memory = fence_memory_limits(view, &user->holdings, fence->memory, &limits);
    if (memory < 0)
        return memory;

    /* Clear the stamps first. If this process then dies, the next sync sets the fence again. */
    unsure.device_stamp = unsure.clean_stamp = 0;
    if (store_save_fence(&view->store, user->uid, &unsure, &view->error) < 0)
        (void)file_write(store_user_path(&view->store, user->uid, "fence", ""), "", 0644,
                         &view->error); /* an empty file fits in a full /run */
    record_screens(user);

    (void)cgroup_filter_id(view->pool, user->places.slice, fence->own_filter, &filter,
                           &view->error);
    strv_add_except(view->pool, &node.open_devices, &view->node.open_devices, &user->screens.shut);
    limits_allow(view->pool, &node, &fence->files, &limits);
    int r = systemd_limit(view, user->slice, &limits, LIMIT_DEVICES | LIMIT_CPUS | memory);
    if (r >= 0 && user->places.active)
        r = read_back(user, fence, filter);
    if (r < 0)
        return r;
    if (!user->holdings.fenced)
        limit_scopes(user, LIMIT_ALL, false);
    else if (user->holdings.fence.device_stamp != fence->device_stamp)
        limit_scopes(user, LIMIT_DEVICES, false);
    return 0;
}

/* Whether nothing in the slice can have opened a GRES that no grant of its user covers. */
static bool stays_clean(struct fenced_user *user)
{
    const struct holdings *holdings = &user->holdings;
    struct strv granted = {0};

    EACH (grant, holdings->grants, holdings->n_grants)
        grant_add_files(user->view->pool, grant, &granted);
    return !user->places.active ||
           (fence_is_clean(user->view, holdings) && strv_within(&holdings->fence.files, &granted));
}

static int set(struct fenced_user *user, const struct terms *terms, bool force)
{
    struct view *view = user->view;
    const struct fence *old = &user->holdings.fence;
    struct fence fence;
    struct error unsaved, unheld;
    bool with_shared = terms->user ? !terms->needs_grant : old->has_shared;

    EACH (scope, user->places.scopes.at, user->places.scopes.n)
        with_shared |= scope->stays;
    fence_compute(view->pool, &view->node, &user->holdings, with_shared || user->desktop.n, &fence);
    strv_add_except(view->pool, &fence.files, &user->screens.files, &(struct strv){0});
    fence.clean_stamp =
        !user->screens.files.n && stays_clean(user) ? node_guard_stamp(&view->node) : 0;
    fence.memory =
        fence_memory_now(view, &user->holdings, &user->places, fence.has_shared, terms->memory);

    int held = own_filter_hold_fence(view, &user->holdings, &fence, &user->screens, &unheld);
    bool moves = force || held < 0 || !in_force(user, &fence);
    if (!moves && old->clean_stamp == fence.clean_stamp && old->has_shared == fence.has_shared &&
        idset_equal(&old->shared_cpus, &fence.shared_cpus))
        return 0;
    int r = moves ? apply(user, &fence) : 0;
    if (held < 0)
        return fail(&view->error, -held, "%s", unheld.text);
    /* The fence is in force even if /run is too full to record it. */
    if (r >= 0 && store_save_fence(&view->store, user->uid, &fence, &unsaved) < 0)
        log_problem("%s", unsaved.text);
    return r;
}

/* An idle slice's fence can wait for the next login, unless a grant has to enter or leave it. */
static bool can_wait(const struct fenced_user *user, const struct terms *terms)
{
    const struct holdings *holdings = &user->holdings;

    /* A desktop is known before its first process. */
    if (user->places.active || user->desktop.n || holdings_have(holdings, GRANT_UNFENCED))
        return false;
    /* A job's scope lies outside the slice, and gets its limits with the first fence. */
    if (!holdings->fenced)
        return !holdings->had_fence && !user->places.scopes.n;
    /* A memory limit cannot wait: the next login would take the recorded one as current. */
    return !holdings->fence.files.n && !holdings_have(holdings, GRANT_ENDING) &&
           !holdings->fence.memory && !terms->memory.shared;
}

static int set_or_lift(struct fenced_user *user, unsigned how)
{
    struct view *view = user->view;
    const struct holdings *holdings = &user->holdings;
    struct terms terms = terms_load(view, user->uid);

    /* Without terms, a user stays fenced or unfenced as before. */
    bool exempt = terms.user ? terms.exempt : !holdings->had_fence && !(how & FENCE_NEEDED);
    if (exempt || !view_enforces(view)) {
        own_filter_lift(view, user->places.slice); /* it is attached before the record is written */
        return holdings->had_fence ? lift(user) : 0;
    }
    if (!view->node.has_inventory)
        return fail(&view->error, EINVAL, "%s", or_else(view->node.problem, "no inventory"));

    struct desktops desktops = desktops_load(view->pool, view);
    user->desktop = desktop_cgroups(&desktops, user->uid);
    if (!(how & FENCE_NEEDED) && can_wait(user, &terms))
        return 0;
    user->old_screens = screens_load(view, user->uid);
    if (user->desktop.n)
        user->screens = screens_for_desktop(view, holdings, &user->old_screens);
    /* Limit the logins first, so that they cannot open a run's GPU once the fence allows it. */
    scopes_follow(view, holdings, &user->desktop, &user->places);
    user->is_set = true;
    int r = set(user, &terms, how & FENCE_FORCE);
    return r < 0 ? r : fence_memory_nodes(view, user->uid, holdings);
}

int fence_sync(struct view *view, uid_t uid, unsigned how)
{
    /* A job's limit comes before its GPU, as the user's services may run. It asks no driver. */
    if (!has_leases(view->node.source))
        (void)caps_sync(view, uid, false);
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    struct fenced_user user = {.view = view, .uid = uid, .slice = unit_slice_name(view->pool, uid)};

    if (lock < 0)
        return lock;
    view_reload(view);
    how |= fence_is_kept(view, uid) ? FENCE_NEEDED : 0;
    int r = user_load_mended(view, uid, &user.holdings, &user.places);
    if (r < 0)
        return r;
    r = set_or_lift(&user, how);
    struct error unset = view->error;
    scopes_follow_suspension(view, &user.holdings, &user.places);
    view->error = unset;
    bool has_new_reservation = false;
    EACH (grant, user.holdings.grants, user.holdings.n_grants) {
        if (r < 0 || grant->state != GRANT_UNFENCED)
            continue;
        grant->state = GRANT_ACTIVE;
        r = store_save_grant(&view->store, grant, &view->error);
        has_new_reservation |= KIND(grant)->outlasts_reboot;
    }
    /*
     * List the scopes again. A login that is not on record by now will find the new reservation by
     * itself.
     */
    if (r >= 0 && has_new_reservation && user.is_set && places_load(view, uid, &user.places) >= 0)
        scopes_follow(view, &user.holdings, &user.desktop, &user.places);
    return r;
}
