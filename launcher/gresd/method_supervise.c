/* The methods of a submitted run's supervisor, in their order: Fetch, Begin, Finish, Notice. */
#include "launcher/db/store.h"
#include "launcher/fence/caps.h"
#include "launcher/fence/fence.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/within.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/renew_terms.h"
#include "launcher/records/systemd.h"
#include "launcher/runs/commit.h"
#include "launcher/runs/notices.h"
#include "launcher/runs/start.h"
#include "launcher/state/user_settings.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/scope.h"
#include "pam_gres/confine/verify.h"
#include "pam_gres/policy/decision.h"

static bool is_main_process_of(struct exchange *exchange, const char *unit)
{
    struct pool *pool = exchange->view->pool;
    const struct caller *caller = exchange->caller;

    return caller->process.parent == 1 &&
           streq(cgroup_of_process(pool, caller->pid), cgroup_of_user(pool, caller->uid, unit));
}

static bool is_trial(struct exchange *exchange)
{
    return exchange->call.id &&
           is_main_process_of(exchange, run_trial_unit(exchange->view->pool, exchange->call.id));
}

static int load_own_lease(struct exchange *exchange, struct grant *ret)
{
    struct view *view = exchange->view;
    struct caller *caller = exchange->caller;

    int r = store_load_grant(&view->store, caller->uid, exchange->call.id, ret, &view->error);
    if (r >= 0 &&
        (!KIND(ret)->supervised || !is_main_process_of(exchange, run_unit(view->pool, ret->id)) ||
         (ret->asker.pid && ret->asker.pid != caller->pid)))
        return fail(&view->error, EPERM, "the caller does not supervise run %s", ret->id);
    return r;
}

/* The launch can be larger than a message should be, so it goes back in the caller's memfd. */
static int hand_over(struct exchange *exchange, struct run run)
{
    const char *launch = or_else(run.launch, "");

    if (pwrite(exchange->caller->proof, launch, strlen(launch), 0) != (ssize_t)strlen(launch))
        return fail_errno(&exchange->view->error, "cannot hand over the command");
    run.launch = NULL;
    run_write(&exchange->rows, &run);
    return 0;
}

int method_fetch(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct grant lease;
    struct run run;

    exchange->reply.queued = is_trial(exchange);
    int r = exchange->reply.queued ? 0 : load_own_lease(exchange, &lease);
    if (r >= 0)
        r = run_fetch(view, exchange->call.id, exchange->reply.queued ? NULL : &lease,
                      exchange->caller->process.id, &run);
    if (r < 0)
        return r;
    if (run.ticket.uid != exchange->caller->uid)
        return fail(&view->error, EPERM, "run %s is not the caller's", exchange->call.id);
    return hand_over(exchange, run);
}

static int limit_service(struct exchange *exchange, const char *id, const struct settings *settings,
                         struct decision *decision)
{
    struct view *view = exchange->view;
    struct scope *scope = &decision->scope;
    uid_t uid = decision->grant.uid;
    struct holdings holdings;
    struct limits limits;

    int r = store_load_holdings(&view->store, uid, &holdings, &view->error);
    if (r < 0)
        return r;
    (void)scope_locate(view->pool, scope, cgroup_of_user(view->pool, uid, NULL),
                       run_unit(view->pool, id), &view->error);
    decide_within_grant(view->pool, settings, decision);
    r = store_save_scope(&view->store, uid, scope, &view->error);
    if (r < 0 || view->node.audit)
        return r;

    limits_of_scope(view->pool, &view->node, scope, &limits);
    r = systemd_limit(view, scope->unit, &limits, LIMIT_ALL);
    if (r >= 0)
        r = scope_verify(view->pool, &view->node, scope, exchange->caller->pid, &view->error);
    return r < 0 || !holdings.fenced ? r
                                     : verify_fence(view->pool, uid, &holdings.fence, &view->error);
}

static int confine(struct exchange *exchange, struct grant *lease, const struct settings *settings)
{
    struct view *view = exchange->view;
    AUTO_FD int lock = grant_lock(view, lease);
    struct decision decision = {.grant = *lease, .scope.command = true};

    int r = lock < 0 || !lease->within ? lock : within_grant(view, lease, &decision.grant);
    if (r >= 0)
        r = limit_service(exchange, lease->id, settings, &decision);
    close_fd(&lock);
    if (r >= 0)
        r = caps_sync_for(view, &decision.grant);
    return r < 0 ? r
                 : grant_environment(view->pool, &decision.grant, decision.visibility,
                                     &exchange->reply.variables);
}

int method_begin(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct settings settings;
    struct grant lease;

    int r = load_own_lease(exchange, &lease);
    if (r < 0)
        return r;
    if (!lease.asker.pid)
        return fail(&view->error, EPERM, "the caller has not fetched run %s", lease.id);
    /* The lease is booked, so a policy that has broken since does not cost the run. */
    (void)user_settings_of_uid(view, lease.uid, &settings);
    (void)terms_renew(view, lease.uid);
    r = fence_sync(view, lease.uid, FENCE_NEEDED);
    if (r >= 0)
        r = confine(exchange, &lease, &settings);
    if (r >= 0 && (r = run_begin(view, &lease)) >= 0 && lease.yields)
        strv_add(view->pool, &exchange->reply.variables,
                 pool_printf(view->pool, "GRES_RESTARTS=%d", lease.restarts));
    return r;
}

/*
 * At a shutdown gresd is the next to stop. The lease's end does not wait for this, but for the
 * supervisor, so the next run of a chain is in the queue before the GPU is free.
 */
static void keep_outcome(struct view *view)
{
    AUTO_DB(db);

    gresd_wake(&view->store);
    (void)store_begin(view, BRIEF_DISK_PATIENCE, &db);
    (void)runs_commit(&db);
}

int method_finish(struct exchange *exchange)
{
    const struct call *call = &exchange->call;
    const char *reason = or_else(call->request.note, "its command exited");
    struct view *view = exchange->view;
    struct grant lease;

    if (is_trial(exchange)) {
        int tried = run_tried(view, call->id, call->fault, reason);
        gresd_wake(&view->store);
        return tried;
    }
    int r = load_own_lease(exchange, &lease);
    if (r < 0)
        return r;
    if (call->status && lease.n_gres)
        drivers_doubt(view->store.directory);
    r = call->fault ? run_fail(view, &lease, call->fault, reason)
                    : run_finish(view, &lease, call->status, call->peak_memory, reason);
    exchange->reply.notice = lease.shortage;
    if (r >= 0)
        keep_outcome(view);
    /* The outcome is worth waiting for room in /run. A time limit or a release still ends it. */
    if (r < 0 && r != -ENOENT)
        return fail(&view->error, -r, "%s" RETRY_ADVICE, pool_strdup(view->pool, view->error.text));
    return r;
}

int method_notice(struct exchange *exchange)
{
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    uid_t uid = exchange->caller->uid;
    struct run run;

    if (!lease_number(call->id) ||
        !is_main_process_of(exchange, run_notice_unit(view->pool, uid, call->id)))
        return fail(&view->error, EPERM, "the caller is not the notifier of that run");
    int r = notice_take(view, uid, call->id, call->token, &run);
    return r < 0 ? r : hand_over(exchange, run);
}
