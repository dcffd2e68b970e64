/* `gres run` and `gres use`: which of the caller's grants, and the move into its scope. */

#include "launcher/broker/books.h"
#include "launcher/broker/log.h"
#include "launcher/broker/methods.h"
#include "launcher/broker/systemd.h"
#include "launcher/sched/narrow.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"
#include "pam_gres/policy/decision.h"

#define FIRST_SYSTEMD_WITH_PIDFDS 255

static int move_caller(struct exchange *exchange, const struct holdings *holdings,
                       const struct scope *scope)
{
    struct broker *broker = exchange->broker;
    struct caller *caller = exchange->caller;
    struct pool *pool = broker->pool;
    const char *cgroup = cgroup_of_user(pool, holdings->uid, scope->unit);
    bool by_pidfd = broker->node.systemd_version >= FIRST_SYSTEMD_WITH_PIDFDS;
    struct new_scope unit = {
        .unit = scope->unit,
        .slice = unit_slice_name(pool, holdings->uid),
        .description = pool_printf(pool, "gres run in %s", strv_join(pool, &scope->grants, ",")),
        .pid = caller->pid,
        .pidfd = by_pidfd ? &caller->pidfd : NULL,
    };

    if (!broker->node.audit)
        limits_of_scope(pool, &broker->node, scope, &unit.limits);
    int r = by_pidfd ? 0 : caller_pin(pool, caller, &broker->error);
    if (r >= 0)
        r = systemd_start_scope(broker, &unit);
    if (r < 0 || broker->node.audit)
        return r;

    r = verify_scope(pool, caller->pid, cgroup, scope, &broker->error);
    if (r >= 0)
        r = verify_filter_attached(pool, cgroup, &broker->error);
    if (r >= 0 && holdings->fenced)
        r = verify_fence(pool, holdings->uid, &holdings->fence, &broker->error);
    return r;
}

/* Under the lock, which keeps the grants from ending between the check and the record. */
static int start_command_scope(struct exchange *exchange, const struct settings *settings,
                               struct decision *decision)
{
    struct broker *broker = exchange->broker;
    uid_t uid = decision->grant.uid;
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, uid);
    struct holdings holdings;

    int r = lock < 0 ? lock : store_load_holdings(&broker->store, uid, &holdings, &broker->error);
    if (r < 0)
        return r;
    decide_within_grant(broker->pool, settings, &holdings, decision);
    EACH_STRING (id, decision->scope.grants) {
        const struct grant *grant = holdings_find(&holdings, *id);
        if (!grant || grant->state != GRANT_ACTIVE ||
            (decision->scope.grants.n == 1 && grant->recorded != decision->grant.recorded))
            return fail(&broker->error, ESTALE, "%s %s has just ended",
                        grant_noun(&decision->grant), *id);
    }

    r = store_save_scope(&broker->store, uid, &decision->scope, &broker->error);
    return r < 0 ? r : move_caller(exchange, &holdings, &decision->scope);
}

int enter_grant(struct exchange *exchange, const struct settings *settings,
                const struct grant *grant)
{
    struct broker *broker = exchange->broker;
    struct caller *caller = exchange->caller;
    struct decision decision = {
        .grant = *grant,
        .scope = {.unit = unit_scope_name(broker->pool, "run", caller->pid), .command = true},
    };
    struct process parent;

    if (exchange->call.tethered) {
        if (!process_read(caller->process.parent, &parent))
            return fail(&broker->error, ESRCH, "the job's step has ended");
        decision.scope.parent = parent.id;
    }
    int r = start_command_scope(exchange, settings, &decision);
    if (r < 0)
        return r;

    struct event event = grant_event(broker, "admit", grant, "gres run");
    event.service = "gres";
    (void)journal_event(broker->pool, &event, "admitted %s (gres run): %s", grant->user,
                        grant_describe(broker->pool, grant, time(NULL)));
    exchange->reply.id = grant->id;
    return grant_environment(broker->pool, grant, decision.visibility, &exchange->reply.variables);
}

struct strv exchange_own_grants(struct exchange *exchange, uid_t uid)
{
    struct pool *pool = exchange->broker->pool;
    const char *unit =
        cgroup_unit_in_slice(pool, cgroup_of_process(pool, exchange->caller->pid), uid);
    struct scopes scopes = scopes_alive(exchange->broker, uid);

    EACH (scope, scopes.at, scopes.n)
        if (streq(scope->unit, unit))
            return scope->grants;
    return (struct strv){0};
}

/* Another user's grant gets the same answer as one that does not exist. */
static int fail_no_such_grant(struct exchange *exchange, const struct holdings *holdings)
{
    struct broker *broker = exchange->broker;
    bool local = broker->node.source == SOURCE_LOCAL;
    const char *noun = local ? "reservation" : "running job";
    struct strv ids = {0};

    EACH (grant, holdings->grants, holdings->n_grants)
        if (grant_joinable(grant))
            strv_add(broker->pool, &ids, grant->id);
    if (exchange->call.id)
        return fail(&broker->error, ENOENT, "you have no %s %s on %s; you have %s", noun,
                    exchange->call.id, broker->node.name,
                    ids.n ? strv_join(broker->pool, &ids, ", ") : "none");
    if (local)
        return fail(&broker->error, ENOENT,
                    "you have no reservation on %s; say what you need, as in gres run -G1 COMMAND",
                    broker->node.name);
    return fail(&broker->error, ENOENT,
                "you have no running job on %s, where %s hands out the GRES and there are no "
                "leases; start one with %s",
                broker->node.name, source_ops(broker->node.source)->name,
                source_ops(broker->node.source)->to_reserve);
}

static bool pick_grant(struct exchange *exchange, struct settings settings,
                       const struct holdings *holdings, struct grant *ret)
{
    struct broker *broker = exchange->broker;
    struct strv own = exchange_own_grants(exchange, holdings->uid);
    const char *named = exchange->call.id;
    struct decision decision;

    *ret = (struct grant){0};
    EACH (grant, holdings->grants, holdings->n_grants) {
        bool inside = grant->state == GRANT_ACTIVE && strv_has(&own, grant->id);
        if (named ? streq(grant->id, named) && (inside || grant_joinable(grant)) : inside)
            grant_merge(broker->pool, ret, grant);
    }
    if (ret->id || named)
        return ret->id;

    settings.of[SET_EXEMPT].value = 0;
    decide_login(broker->pool, &settings, &broker->node, holdings, ROLE_LOGIN, NULL, &decision);
    *ret = decision.grant;
    return decision.verdict == VERDICT_GRANT;
}

/* The scheduler is asked only if the records do not have what the caller wants. */
static int find_grant(struct exchange *exchange, struct settings *settings,
                      struct holdings *holdings, struct grant *ret)
{
    struct broker *broker = exchange->broker;
    struct account account;

    int r = account_by_uid(broker->pool, exchange->caller->uid, &account, &broker->error);
    if (r >= 0)
        r = broker_settings(broker, &account, NULL, NULL, settings);
    if (r >= 0 && broker->node.problem)
        r = fail(&broker->error, EINVAL, "%s", broker->node.problem);
    if (r >= 0)
        r = exchange_prepare(exchange, account.uid, false, holdings);
    if (r == 0 && !pick_grant(exchange, *settings, holdings, ret))
        r = exchange_prepare(exchange, account.uid, true, holdings);
    if (r < 0)
        return r;

    exchange->reply.notice = NULL;
    if (pick_grant(exchange, *settings, holdings, ret))
        return 0;
    return r > 0 ? -EIO : fail_no_such_grant(exchange, holdings);
}

int method_enter(struct exchange *exchange)
{
    struct broker *broker = exchange->broker;
    const struct call *call = &exchange->call;
    struct settings settings;
    struct holdings holdings;
    struct grant grant;

    if (call->request.time)
        return fail(&broker->error, EINVAL, "--time is for a new lease; a grant has its own limit");
    int r = caller_identify(broker->pool, exchange->caller, &broker->error);
    if (r >= 0)
        r = find_grant(exchange, &settings, &holdings, &grant);
    if (r < 0)
        return r;

    if (call->in_step)
        grant_narrow_to_step(broker->pool, &grant, &call->step_gpus, &call->step_cpus);
    if (request_asks(&call->request))
        r = grant_narrow_sum(broker->pool, &broker->inventory, &holdings, &grant, &call->request,
                             &broker->error);
    return r < 0 ? r : enter_grant(exchange, &settings, &grant);
}

int method_use(struct exchange *exchange)
{
    struct broker *broker = exchange->broker;
    struct settings settings;
    struct holdings holdings;
    struct grant grant;

    if (!exchange->call.id) {
        store_remove(&broker->store, exchange->caller->uid, "choice", "");
        return 0;
    }
    int r = find_grant(exchange, &settings, &holdings, &grant);
    if (r < 0)
        return r;
    if (!grant_joinable(&grant))
        return fail(&broker->error, EINVAL, "lease %s is for one command, and no login can join it",
                    grant.id);
    exchange->reply.id = grant.id;
    exchange->reply.notice = grant_describe(broker->pool, &grant, time(NULL));
    return store_save_choice(&broker->store, grant.uid, grant.id, &broker->error);
}
