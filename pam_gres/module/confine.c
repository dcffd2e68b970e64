/* Puts the calling process where the decision says, and proves it to the kernel's satisfaction. */
#include <stdlib.h>

#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/oom.h"
#include "pam_gres/confine/scope.h"
#include "pam_gres/confine/unit.h"
#include "pam_gres/confine/verify.h"
#include "pam_gres/module/login.h"

/* The unit that this process is in, if that lies in the user's slice. */
static const char *unit_in_fence(struct login *login)
{
    const char *cgroup = cgroup_of_process(&login->pool, getpid());
    return cgroup_unit_in_slice(&login->pool, cgroup, login->subject.account.uid);
}

/* Whether logind has just made the scope for this very login: nobody else is in it. */
static bool is_fresh_session(struct login *login, const char *unit)
{
    const char *cgroup = cgroup_of_user(&login->pool, login->subject.account.uid, unit);
    int64_t only;

    return cgroup && after_prefix(unit, "session-") && ends_with(unit, ".scope") &&
           parse_number(file_value(&login->pool, CGROUP_ROOT "%s/cgroup.procs", cgroup), INT32_MAX,
                        &only) &&
           only == getpid();
}

/* `unmasked`: this process is in the slice with no filter of its own, so it feels the fence. */
static int read_fence_back(struct login *login, bool unmasked)
{
    const struct fence *fence = &login->holdings.fence;
    struct pool *pool = &login->pool;
    uid_t uid = login->subject.account.uid;

    if (!login->has_node || !login->holdings.fenced)
        return fail(&login->error, ENOENT, "the user's fence is gone");
    int r = unmasked ? verify_only(pool, &login->node, &fence->files, &login->error) : 0;
    if (r >= 0 && (!unmasked || fence->own_filter))
        return verify_fence(pool, uid, fence, &login->error);

    const char *slice = cgroup_of_user(pool, uid, NULL);
    if (r >= 0)
        r = verify_cpus(pool, slice, &fence->cpus, &login->error);
    return r < 0 ? r : verify_memory(pool, slice, fence->memory, &login->error);
}

/* gresd may be moving the fence just now, or someone reverted it: have it set again, once. */
static int check_fence(struct login *login, bool unmasked)
{
    struct reply reply;

    if (read_fence_back(login, unmasked) >= 0)
        return 0;
    (void)login_ask_gresd(login, "Prepare", (struct call){.force = true}, &reply);
    return read_fence_back(login, unmasked);
}

/* For a single call the bus is quicker: systemd sets up its whole interface for a direct caller. */
static int reach_systemd(struct login *login)
{
    return bus_connect(&login->bus, &login->error) < 0
               ? bus_connect_systemd(&login->bus, &login->error)
               : 0;
}

/* Without logind, nothing else starts it. Wanting one that runs only slows systemd down. */
static const char *manager_to_start(struct login *login)
{
    uid_t uid = login->subject.account.uid;
    const char *unit = pool_printf(&login->pool, "user@%u.service", uid);
    const char *cgroup = unit ? cgroup_of_user(&login->pool, uid, unit) : NULL;

    return cgroup && cgroup_populated(&login->pool, cgroup) ? NULL : unit;
}

static int start_scope(struct login *login, const char *slice, const struct node *node)
{
    struct pool *pool = &login->pool;
    struct scope *scope = &login->decision.scope;
    bool is_login = login->role == ROLE_LOGIN;
    struct new_scope unit = {
        .description = pool_printf(pool, "pam_gres session of uid %u", login->subject.account.uid),
        .wants = is_login ? manager_to_start(login) : NULL,
        .pid = getpid(),
    };

    int r =
        scope_locate(pool, scope, slice,
                     unit_scope_name(pool, is_login ? "login" : "batch", getpid()), &login->error);
    if (r >= 0)
        r = reach_systemd(login);
    return r < 0 ? r : scope_start(pool, login->bus, node, scope, unit, &login->error);
}

static int save_scope(struct login *login)
{
    return store_save_scope(&login->store, login->subject.account.uid, &login->decision.scope,
                            &login->error);
}

static int verify_own_scope(struct login *login)
{
    return scope_verify(&login->pool, &login->node, &login->decision.scope, getpid(),
                        &login->error);
}

static int limit_session(struct login *login, const char *slice, const char *unit)
{
    AUTO_BUS_CALL struct bus_call call = {0};
    struct scope *scope = &login->decision.scope;
    struct limits limits;

    int r = scope_locate(&login->pool, scope, slice, unit, &login->error);
    if (r < 0 || !scope_is_filtered(scope))
        return r < 0 ? r : save_scope(login);

    r = limits_of_scope(&login->pool, &login->node, scope, &limits) < 0 ? fail_memory(&login->error)
                                                                        : reach_systemd(login);
    if (r >= 0)
        r = unit_send_limits(login->bus, unit, &limits, LIMIT_ALL | LIMIT_FIRST_TIME, &call,
                             &login->error);
    if (r >= 0)
        r = save_scope(login); /* while systemd works */
    if (r >= 0)
        r = unit_await_limits(login->bus, unit, &call, &login->error);
    return r < 0 ? r : verify_own_scope(login);
}

static int move_to_new_scope(struct login *login, const char *slice, bool fence_checked)
{
    int r = start_scope(login, slice, &login->node);

    /* A fence that is wrong can spoil the scope's own limits, so those get a second look. */
    if (!fence_checked && (r >= 0 || r == -EPERM)) {
        int fenced = check_fence(login, !scope_is_filtered(&login->decision.scope));
        r = fenced < 0 || r >= 0 ? fenced : verify_own_scope(login);
    }
    return r < 0 ? r : save_scope(login);
}

/* Leaves this process in a scope that is limited, verified and on record. */
static int enter_scope(struct login *login)
{
    const char *slice = cgroup_of_user(&login->pool, login->subject.account.uid, NULL);
    const char *unit = unit_in_fence(login);
    bool fresh = !login->again && unit && is_fresh_session(login, unit);

    int r = fresh ? check_fence(login, true) : 0;
    if (r < 0)
        return r;
    return fresh && login->settings.of[SET_SCOPE].value == SCOPE_AUTO
               ? limit_session(login, slice, unit)
               : move_to_new_scope(login, slice, fresh);
}

/* As login_check_grants_live(): gresd makes a reservation active before it lists the scopes. */
static int check_reservations(struct login *login)
{
    struct scope scope = login->decision.scope;
    struct holdings now;

    if (!scope.follows ||
        store_load_holdings(&login->store, login->holdings.uid, &now, &login->error) < 0 ||
        scope_follow_files(&login->pool, &now, &scope) <= 0)
        return 0;
    return fail(&login->error, ESTALE, "the user's reservations keep changing; try again");
}

static int confine_in_scope(struct login *login)
{
    const struct scope *scope = &login->decision.scope;
    const struct fence *fence = &login->holdings.fence;
    struct reply reply;
    int entered = enter_scope(login);

    /* The end of a grant can also spoil the read-back, and is the better reason to give. */
    int r = login_check_grants_live(login);
    r = r < 0 ? r : check_reservations(login);
    r = r < 0 ? r : entered;
    if (r < 0 && scope->unit)
        store_remove(&login->store, login->subject.account.uid, "scope.", scope->unit);
    /* With the scope on record, gresd adds its shared cores or memory. It is safe without them. */
    if (r >= 0 && ((scope->stays && !fence->has_shared) ||
                   (scope->grants.n && fence->memory &&
                    lower_limit(scope->memory, fence->memory) != scope->memory)))
        (void)login_ask_gresd(login, "Prepare", (struct call){0}, &reply);
    return r;
}

static int confine_in_lease(struct login *login)
{
    struct decision *decision = &login->decision;
    struct call call = {.kind = GRANT_LOGIN,
                        .immediate = true,
                        .service = login->subject.service,
                        .from = login->subject.from};
    struct reply reply;

    call.request.gres = setting_lease_gres(&login->settings.of[SET_NO_GRANT]);
    int r = login_ask_gresd(login, "Lease", call, &reply);
    if (r < 0) {
        login->cause = r == -EREMOTEIO ? "no_grant" : "gresd";
        return r;
    }

    const struct grant *lease = holdings_find(&login->holdings, reply.id);
    if (!lease)
        return fail(&login->error, ESTALE, "the login's lease has just ended");
    decision->grant = *lease;
    r = decide_within_grant(&login->pool, &login->settings, decision) < 0
            ? fail_memory(&login->error)
            : confine_in_scope(login);
    if (r < 0) {
        struct error reason = login->error;
        (void)login_ask_gresd(login, "Release",
                              (struct call){.id = reply.id, .service = call.service}, &reply);
        login->error = reason;
    }
    return r;
}

/*
 * The fence belongs to the user, so a login that is exempt only by Service= or From= has to
 * leave the slice. If that fails it gets in all the same.
 */
static void leave_fence(struct login *login)
{
    struct subject user = login->subject;
    struct settings settings;
    struct error ignored;

    user.service = user.from = NULL;
    if (login->role != ROLE_MANAGER && login->settings.of[SET_EXEMPT].line &&
        unit_in_fence(login) && policy_resolve(&login->policy, &user, &settings, &ignored) >= 0 &&
        !settings.of[SET_EXEMPT].value)
        (void)start_scope(login, "/user.slice", NULL);
}

/* Returns 1 if the login is in its job. */
static int try_job(struct login *login)
{
    struct decision *decision = &login->decision;

    /* The user's manager, which pam_systemd has started, is the way from the job into the fence. */
    const char *slice = cgroup_of_user(&login->pool, login->subject.account.uid, NULL);
    uint32_t own = login->holdings.fence.own_filter;
    int r = verify_filter_attached(&login->pool, slice, own, &login->error);
    if (r < 0)
        r = unit_in_fence(login) ? check_fence(login, false) : 0;
    if (r >= 0)
        r = login_join_job(login);
    if (r != 0)
        return r;
    decision->in_job = false;
    decision->beside_job = or_else(pool_strdup(&login->pool, login->error.text), "?");
    return 0;
}

/* gresd limits the GPU memory of a cgroup only once that exists. A lease has the watch besides. */
static int await_caps(struct login *login)
{
    bool capped = false;

    EACH (grant, login->holdings.grants, login->holdings.n_grants)
        EACH (gres, grant->gres, grant->n_gres)
            capped |= gres->capped;
    int r = capped ? login_ask_gresd(login, "Prepare", (struct call){0}, &(struct reply){0}) : 0;
    return has_leases(login->node.source) ? 0 : r;
}

int login_confine(struct login *login)
{
    if (login->decision.verdict == VERDICT_EXEMPT) {
        leave_fence(login);
        return 0;
    }

    int r = cgroup_check_version(&login->error);
    if (r >= 0 && login->decision.in_job)
        r = try_job(login);
    if (r != 0)
        return r;

    /* A filter always takes a call. The bus checks who we are while we check the fence. */
    if (scope_is_filtered(&login->decision.scope))
        (void)bus_connect(&login->bus, &login->error);
    r = login->node.jobs_limit_memory
            ? oom_choose_first(&login->pool, getpid(), NULL, &login->error)
            : 0;
    if (r < 0)
        return r;
    if (login->role == ROLE_MANAGER && !unit_in_fence(login))
        return fail(&login->error, ESRCH, "the user's manager is outside the user's slice");
    r = login->role == ROLE_MANAGER                ? check_fence(login, true)
        : login->decision.verdict == VERDICT_LEASE ? confine_in_lease(login)
                                                   : confine_in_scope(login);
    return r < 0 ? r : await_caps(login);
}
