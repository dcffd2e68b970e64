/* `gres run` and `gres use`: which of the caller's grants, and the move into its scope. */
#include "launcher/allocate/subset.h"
#include "launcher/fence/caps.h"
#include "launcher/fence/fence.h"
#include "launcher/fence/following.h"
#include "launcher/fence/own_filter.h"
#include "launcher/fence/service_limits.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/within.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/runs/session.h"
#include "launcher/state/places.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/oom.h"
#include "pam_gres/confine/scope.h"
#include "pam_gres/policy/decision.h"

#define FIRST_SYSTEMD_WITH_PIDFDS 255

/* Names the scope, and ties it to the job's step or the service that the caller leaves. */
static int place_scope(struct exchange *exchange, const char *kind, struct scope *scope)
{
    struct view *view = exchange->view;
    struct caller *caller = exchange->caller;
    const char *from = cgroup_of_process(view->pool, caller->pid), *slice;
    pid_t tether = exchange->call.tethered ? caller->process.parent : exchange->call.sentinel;
    struct process process = {0};

    if (tether && !process_read(tether, &process))
        return fail(&view->error, ESRCH, "the %s has ended",
                    exchange->call.tethered ? "job's step" : "service");
    int r = service_slice_find(view, caller->uid, exchange->call.tethered ? NULL : from, &slice);
    if (r < 0)
        return r;
    struct idset allowed = service_cpus(view->pool, slice, from);
    /* With none in common the scope names no CPUs, and so has the service's. */
    if (!idset_empty(&allowed))
        scope->cpus = idset_common(&scope->cpus, &allowed);
    scope->parent = process.id;
    (void)scope_locate(view->pool, scope, slice, unit_scope_name(view->pool, kind, caller->pid),
                       &view->error);
    return store_save_scope(&view->store, caller->uid, scope, &view->error);
}

static int move_caller(struct exchange *exchange, const struct holdings *holdings,
                       const struct scope *scope)
{
    struct view *view = exchange->view;
    struct caller *caller = exchange->caller;
    struct pool *pool = view->pool;
    bool by_pidfd = view->node.systemd_version >= FIRST_SYSTEMD_WITH_PIDFDS;
    struct new_scope unit = {
        .description =
            pool_printf(pool, "gres run in %s",
                        scope->grants.n ? strv_join(pool, &scope->grants, ",") : "the fence"),
        .no_hangup = !scope->shell,
        .pid = caller->pid,
        .pidfd = by_pidfd ? &caller->pidfd : NULL,
    };

    int r = by_pidfd ? 0 : caller_pin(pool, caller, &view->error);
    if (r >= 0)
        r = systemd_start_scope(view, scope, unit);
    if (r >= 0 && view->node.jobs_limit_memory && holdings->fenced)
        r = oom_choose_first(pool, caller->pid, scope->cgroup, &view->error);
    return r < 0 || view->node.audit || !holdings->fenced ? r
                                                          : own_filter_verify_fence(view, holdings);
}

/* Under the lock, which keeps the grants from ending between the check and the record. */
static int start_command_scope(struct exchange *exchange, const struct settings *settings,
                               struct decision *decision)
{
    struct view *view = exchange->view;
    uid_t uid = decision->grant.uid;
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    struct holdings holdings;

    int r = lock < 0 ? lock : store_load_holdings(&view->store, uid, &holdings, &view->error);
    if (r < 0)
        return r;
    decide_within_grant(view->pool, settings, decision);
    EACH_STRING (id, decision->scope.grants) {
        const struct grant *grant = holdings_find(&holdings, *id);
        if (!grant || grant->state != GRANT_ACTIVE ||
            (decision->scope.grants.n == 1 && grant->recorded != decision->grant.recorded))
            return fail(&view->error, ESTALE, "%s %s has just ended", grant_noun(&decision->grant),
                        grant ? grant_name(grant) : *id);
    }

    r = place_scope(exchange, "run", &decision->scope);
    return r < 0 ? r : move_caller(exchange, &holdings, &decision->scope);
}

int enter_grant(struct exchange *exchange, const struct settings *settings,
                const struct grant *grant)
{
    struct view *view = exchange->view;
    struct caller *caller = exchange->caller;
    const struct scope *own = exchange->call.id ? exchange_own_scope(exchange, grant->uid) : NULL;
    struct strv ids = split(view->pool, grant->id, ",");
    struct decision decision = {
        .grant = *grant,
        .scope = {.command = true, .shell = exchange->call.shell, .leader = caller->process.id}};

    decision.scope.guest = own && (own->guest || !strv_within(&ids, &own->grants));
    const struct decision asked = decision;
    useconds_t last_pause = 0;
    int r;
    do {
        decision = asked;
        r = start_command_scope(exchange, settings, &decision);
    } while (unit_pause_for_slice(r, &last_pause));
    /* A command draws on all of its grant's memory, which LoginMemory= kept from the fence. */
    if (r >= 0 && settings->of[SET_LOGIN_MEMORY].value)
        r = fence_sync(view, grant->uid, 0);
    if (r >= 0)
        r = caps_sync_for(view, grant);
    if (r < 0)
        return r;
    if (has_leases(view->node.source) && ids.n &&
        user_has_runtime_directory(view->pool, grant->uid))
        session_start(view, grant->uid, ids.at[0]);

    struct event event = grant_event(view, "admit", grant, "gres run");
    event.service = "gres";
    (void)journal_event(view->pool, &event, "admitted %s (gres run): %s", grant->user,
                        grant_describe(view->pool, grant, time(NULL)));
    exchange->reply.id = grant->id;
    return grant_environment(view->pool, grant, decision.visibility, &exchange->reply.variables);
}

const struct scope *exchange_own_scope(struct exchange *exchange, uid_t uid)
{
    static const struct scope none;
    struct places places;

    (void)places_load(exchange->view, uid, &places);
    const struct scope *scope =
        places_scope_of(&places, cgroup_of_process(exchange->view->pool, exchange->caller->pid));
    return scope ? scope : &none;
}

/* Another user's grant gets the same answer as one that does not exist. */
static int fail_no_such_grant(struct exchange *exchange, const struct holdings *holdings)
{
    struct view *view = exchange->view;
    bool local = has_leases(view->node.source);
    const char *noun = local ? "lease" : "running job";
    struct strv ids = {0};

    EACH (grant, holdings->grants, holdings->n_grants) {
        if (grant->suspended && (!exchange->call.id || grant_is_called(grant, exchange->call.id)))
            return fail(&view->error, EAGAIN, "job %s is suspended; try again when it runs",
                        grant_name(grant));
        if (grant->state == GRANT_ACTIVE && !grant->suspended)
            strv_add(view->pool, &ids, grant_name(grant));
    }
    if (exchange->call.id)
        return fail(&view->error, ENOENT, "you have no %s %s on %s; you have %s", noun,
                    exchange->call.id, view->node.name,
                    ids.n ? strv_join(view->pool, &ids, ", ") : "none");
    if (local)
        return fail(&view->error, ENOENT,
                    "you have no reservation on %s; say what you need, as in gres run -G1 COMMAND",
                    view->node.name);
    return fail(&view->error, ENOENT,
                "you have no running job on %s, where %s hands out the GRES and there are no "
                "leases; start one with %s",
                view->node.name, scheduler_info(view->node.source)->title,
                scheduler_info(view->node.source)->to_reserve);
}

static void merge_once(struct pool *pool, const struct grant *grant, struct grant *sum)
{
    struct strv taken = split(pool, sum->id, ",");

    if (!strv_has(&taken, grant->id))
        grant_merge(pool, sum, grant);
}

/* A run in a reservation has no GRES but its part of that, and no memory but that one's. */
static void take_grant(struct pool *pool, const struct holdings *holdings,
                       const struct grant *grant, struct grant *sum)
{
    const struct grant *host = grant->within ? holdings_find(holdings, grant->within) : NULL;
    bool is_first = !sum->id;

    merge_once(pool, grant, sum);
    if (host) {
        struct grant part = within_part(pool, *host, grant);
        merge_once(pool, &part, sum);
        sum->memory = is_first ? host->memory : sum->memory;
    }
}

static bool pick_grant(struct exchange *exchange, struct settings settings,
                       const struct holdings *holdings, struct grant *ret)
{
    struct view *view = exchange->view;
    struct strv own = exchange_own_scope(exchange, holdings->uid)->grants;
    struct strv named = split(view->pool, exchange->call.id, ",");
    struct decision decision;

    *ret = (struct grant){0};
    EACH_STRING (name, named) {
        const struct grant *found = NULL;
        EACH (grant, holdings->grants, holdings->n_grants)
            if (!found && grant_is_called(grant, *name) && grant->state == GRANT_ACTIVE &&
                (!grant->suspended || strv_has(&own, grant->id)))
                found = grant;
        if (!found)
            return false;
        take_grant(view->pool, holdings, found, ret);
    }
    /* A run first, so that it brings only its part of its reservation. */
    EACH (grant, holdings->grants, named.n ? 0 : holdings->n_grants)
        if (grant->within && grant->state == GRANT_ACTIVE && strv_has(&own, grant->id))
            take_grant(view->pool, holdings, grant, ret);
    EACH (grant, holdings->grants, named.n ? 0 : holdings->n_grants)
        if (grant->state == GRANT_ACTIVE && strv_has(&own, grant->id))
            take_grant(view->pool, holdings, grant, ret);
    if (ret->id)
        return true;

    settings.of[SET_EXEMPT].value = 0;
    decide_login(view->pool, &settings, &view->node, holdings, ROLE_LOGIN, NULL, &decision);
    *ret = decision.grant;
    return decision.verdict == VERDICT_GRANT;
}

/* The scheduler is asked only if the records do not have what the caller wants. */
int exchange_find_grant(struct exchange *exchange, struct settings *settings,
                        struct holdings *holdings, struct grant *ret)
{
    struct view *view = exchange->view;
    struct account account;

    int r = account_by_uid(view->pool, exchange->caller->uid, &account, &view->error);
    if (r >= 0)
        r = user_settings(view, &account, NULL, NULL, settings);
    if (r >= 0 && view->node.problem)
        r = fail(&view->error, EINVAL, "%s", view->node.problem);
    if (r >= 0)
        r = exchange_prepare(exchange, &account, false, holdings);
    if (r == 0 && !pick_grant(exchange, *settings, holdings, ret))
        r = exchange_prepare(exchange, &account, true, holdings);
    if (r < 0)
        return r;

    exchange->reply.notice = NULL;
    if (pick_grant(exchange, *settings, holdings, ret))
        return 0;
    return r > 0 ? -EIO : fail_no_such_grant(exchange, holdings);
}

/* `whole` is all of the grant that the caller can open where it is. */
static int find_part(struct exchange *exchange, struct settings *settings, struct grant *whole,
                     struct grant *ret)
{
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    struct holdings holdings;

    if (call->request.time || call->request.signal)
        return fail(&view->error, EINVAL, "--%s is for a new lease; a grant has its own limit",
                    call->request.time ? "time" : "signal");
    if (call->request.gpu_share)
        return fail(&view->error, EINVAL, "--gpu-mem is for a new lease; %s",
                    has_leases(view->node.source) ? "leave out -j"
                                                  : "ask the scheduler for shards");
    int r = exchange_find_grant(exchange, settings, &holdings, whole);
    if (r < 0)
        return r;

    if (call->in_step)
        grant_subset_for_step(view->pool, whole, &call->step_gpus, &call->step_cpus);
    *ret = *whole;
    if (!request_asks(&call->request))
        return 0;
    return grant_subset_of_sum(view->pool, &view->inventory, &holdings, ret, &call->request,
                               &view->error);
}

int method_enter(struct exchange *exchange)
{
    struct settings settings;
    struct grant whole, part;

    int r = find_part(exchange, &settings, &whole, &part);
    return r < 0 ? r : enter_grant(exchange, &settings, &part);
}

/* Under the lock, the fence cannot move between its record and the read-back. */
static int start_fence_scope(struct exchange *exchange)
{
    struct view *view = exchange->view;
    uid_t uid = exchange->caller->uid;
    AUTO_FD int lock = lock_take(view, LOCK_USER, uid);
    struct holdings holdings;
    struct scope scope = {0};
    int r = lock < 0 ? lock : store_load_holdings(&view->store, uid, &holdings, &view->error);

    if (r >= 0 && holdings.fenced && has_leases(view->node.source))
        (void)scope_follow(view->pool, &holdings, 0, &scope);
    if (r >= 0)
        r = place_scope(exchange, "fence", &scope);
    if (r >= 0)
        r = move_caller(exchange, &holdings, &scope);
    /* Inherited numbers would count other GPUs, and hide those of later reservations. */
    if (r >= 0 && scope.follows)
        grant_environment(view->pool, &(struct grant){.id = "", .source = view->node.source},
                          (struct visibility){0}, &exchange->reply.variables);
    EACH_STRING (variable, exchange->reply.variables)
        *variable = pool_strndup(view->pool, *variable, strcspn(*variable, "="));
    return r;
}

int method_enter_fence(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct holdings holdings;
    struct account account;
    useconds_t last_pause = 0;
    int r = account_by_uid(view->pool, exchange->caller->uid, &account, &view->error);

    if (r >= 0)
        r = exchange_fence(exchange, &account, &holdings);
    if (r < 0)
        return r;
    do
        r = start_fence_scope(exchange);
    while (unit_pause_for_slice(r, &last_pause));
    return r < 0 ? r : caps_sync(view, account.uid, false);
}

int method_narrow(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct scheduler *scheduler = scheduler_of(view->node.source);
    struct settings settings;
    struct grant whole, part;

    int r = find_part(exchange, &settings, &whole, &part);
    if (r < 0 || settings.of[SET_SCOPE].value != SCOPE_JOB || !scheduler->job_of_cgroup ||
        !streq(scheduler->job_of_cgroup(view->pool,
                                        cgroup_of_process(view->pool, exchange->caller->pid)),
               part.id))
        return r;

    struct visibility visibility = {
        .style = (enum visible_devices)settings.of[SET_VISIBLE_DEVICES].value, .among = &whole};
    exchange->reply.id = part.id;
    exchange->reply.cpus = part.cpus;
    return grant_environment(view->pool, &part, visibility, &exchange->reply.variables);
}

int method_use(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct settings settings;
    struct holdings holdings;
    struct grant grant;

    if (!exchange->call.id) {
        store_remove(&view->store, exchange->caller->uid, "choice", "");
        return 0;
    }
    int r = exchange_find_grant(exchange, &settings, &holdings, &grant);
    if (r < 0)
        return r;
    if (split(view->pool, grant.id, ",").n > 1)
        return fail(&view->error, EINVAL, "choose one of %s", grant.id);
    if (!grant_joinable(&grant))
        return fail(&view->error, EINVAL, "lease %s is for one command, and no login can join it",
                    grant.id);
    exchange->reply.id = grant.id;
    exchange->reply.notice = grant_describe(view->pool, &grant, time(NULL));
    return store_save_choice(&view->store, grant.uid, grant.id, &view->error);
}
