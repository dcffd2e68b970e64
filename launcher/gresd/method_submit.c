/* A submitted run's methods: its user's Submit and Run, and its supervisor's Begin and Finish. */
#include <limits.h>

#include "launcher/ending/end_grant.h"
#include "launcher/fence/fence.h"
#include "launcher/gresd/methods.h"
#include "launcher/leases/restore.h"
#include "launcher/records/first_to_go.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/renew_terms.h"
#include "launcher/records/systemd.h"
#include "launcher/state/lasting.h"
#include "launcher/state/user_settings.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/scope.h"
#include "pam_gres/confine/verify.h"
#include "pam_gres/policy/decision.h"

/* caller_identify() has shown the descriptor to be a memfd, so reading it cannot block. */
static int read_launch(struct exchange *exchange, const char **ret)
{
    struct view *view = exchange->view;
    char *text = pool_alloc(view->pool, ATTACHMENT_LIMIT + 2, 1);
    ssize_t size = pread(exchange->caller->proof, text, ATTACHMENT_LIMIT + 1, 0);

    if (size <= 0 || size > ATTACHMENT_LIMIT)
        return fail(&view->error, EMSGSIZE,
                    "the command and its environment are missing, or over the limit of %d KiB",
                    ATTACHMENT_LIMIT >> 10);
    *ret = text;
    return 0;
}

/* A service has no PAM session, so the limits of limits.conf come along from the caller's. */
static int read_rlimits(struct exchange *exchange, struct strv *limits)
{
    struct view *view = exchange->view;
    const char *table = file_value(view->pool, "/proc/%d/limits", exchange->caller->pid);
    struct strv lines = split(view->pool, table, "\n");
    uid_t uid;
    bool only;

    /* By now it could be a setuid program, which has raised its own. */
    if (lines.n < 2 || !process_uid(exchange->caller->pid, &uid, &only) ||
        uid != exchange->caller->uid || !only || process_await(exchange->caller->pidfd, 0))
        return fail(&view->error, ESRCH, "the caller has exited, or is another program now");
    /* A heading, then a line for each by its number. The values start in column 26. */
    for (size_t i = 1; i < lines.n; i++) {
        struct strv values =
            split(view->pool, strlen(lines.at[i]) > 26 ? lines.at[i] + 26 : "", " ");
        if (values.n >= 2)
            strv_add(view->pool, limits,
                     pool_printf(view->pool, "%zu:%s:%s", i - 1,
                                 streq(values.at[0], "unlimited") ? "-1" : values.at[0],
                                 streq(values.at[1], "unlimited") ? "-1" : values.at[1]));
    }
    return 0;
}

int method_submit(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct run run = {.log = exchange->call.log};
    struct lease_request request = {0};

    exchange->call.kind = GRANT_SUBMIT;
    int r = exchange_draft(exchange, scheduler_info(view->node.source)->to_submit, &request);
    if (r >= 0 && (!run.log || *run.log != '/' || strlen(run.log) >= PATH_MAX))
        r = fail(&view->error, EINVAL, "the log needs a whole path");
    if (r >= 0)
        r = read_launch(exchange, &run.launch);
    if (r >= 0)
        r = read_rlimits(exchange, &run.limits);
    request.ticket.asker = (struct process_id){0};
    if (r >= 0)
        r = lease_submit(view, &request, &run);
    exchange->reply.id = run.ticket.id;
    return r;
}

static int load_own_lease(struct exchange *exchange, struct grant *ret)
{
    struct view *view = exchange->view;
    struct caller *caller = exchange->caller;

    int r = store_load_grant(&view->store, caller->uid, exchange->call.id, ret, &view->error);
    if (r >= 0 && (!KIND(ret)->supervised || caller->process.parent != 1 ||
                   !streq(cgroup_of_process(view->pool, caller->pid),
                          cgroup_of_user(view->pool, ret->uid, run_unit(view->pool, ret->id))) ||
                   (ret->asker.pid && ret->asker.pid != caller->pid)))
        return fail(&view->error, EPERM, "the caller does not supervise run %s", ret->id);
    return r;
}

static int limit_service(struct exchange *exchange, const struct settings *settings,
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
                       run_unit(view->pool, decision->grant.id), &view->error);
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

/* Once this is on the disk, no crash can start the command a second time. */
static int note_start(struct exchange *exchange, struct grant *lease, struct run *ret)
{
    struct view *view = exchange->view;

    lease->asker = exchange->caller->process.id;
    int r = grant_save(view, lease);
    if (r >= 0)
        r = run_load_open(view, lease->id, ret);
    if (r < 0)
        return r;
    ret->start = lease->start;
    ret->boot = boot_id(view->pool);
    ret->gres = grant_describe_gres(view->pool, lease);
    return run_save(view, ret);
}

static int begin(struct exchange *exchange, struct grant *lease, const struct settings *settings)
{
    struct view *view = exchange->view;
    AUTO_FD int lock = grant_lock(view, lease);
    struct decision decision = {.grant = *lease, .scope.command = true};
    struct run run;

    int r = lock < 0 ? lock : limit_service(exchange, settings, &decision);
    if (r >= 0)
        r = note_start(exchange, lease, &run);
    if (r < 0)
        return r;
    run_write(&exchange->rows, &run);
    return grant_environment(view->pool, lease, decision.visibility, &exchange->reply.variables);
}

int method_begin(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct settings settings;
    struct grant lease;

    int r = load_own_lease(exchange, &lease);
    if (r < 0)
        return r;
    /* The lease is booked, so a policy that has broken since does not cost the run. */
    (void)user_settings_of_uid(view, lease.uid, &settings);
    (void)terms_renew(view, lease.uid);
    r = fence_sync(view, lease.uid, FENCE_NEEDED);
    return r < 0 ? r : begin(exchange, &lease, &settings);
}

static int note_status(struct exchange *exchange, struct grant *lease, const char *reason)
{
    struct view *view = exchange->view;
    AUTO_FD int lock = lock_take(view, LOCK_USER, lease->uid);
    struct run run;

    int r = lock < 0 ? lock : run_load_open(view, lease->id, &run);
    if (r < 0)
        return r;
    run.has_status = true;
    run.status = exchange->call.status & 0xff;
    reason = reason_with_shortage(
        view, lease, lease->state == GRANT_ENDING ? or_else(lease->reason, reason) : reason);
    exchange->reply.notice = lease->shortage;
    return run_close(view, &run, reason);
}

int method_finish(struct exchange *exchange)
{
    const char *reason = or_else(exchange->call.request.note, "its command exited");
    struct grant lease;

    int r = load_own_lease(exchange, &lease);
    if (r < 0)
        return r;
    (void)note_status(exchange, &lease, reason);
    r = grant_mark_ending(exchange->view, &lease, BECAUSE(END_WORK_OVER, reason));
    return r == -ESTALE ? 0 : r;
}

/* With a pool of its own, as each record has an environment. */
static bool is_run_of(struct view view, const char *id, uid_t uid)
{
    FATAL_POOL(pool);
    struct run run;

    view.pool = &pool;
    return run_load_open(&view, id, &run) >= 0 && run.ticket.uid == uid;
}

static const char *newest_run(struct view *view, uid_t uid)
{
    struct strv closed = runs_closed(view, uid), open = runs_open(view);
    const char *newest = closed.n ? closed.at[closed.n - 1] : "";

    for (size_t i = open.n; i-- > 0 && lease_number(open.at[i]) > lease_number(newest);)
        if (is_run_of(*view, open.at[i], uid))
            return open.at[i];
    return newest;
}

int method_run(struct exchange *exchange)
{
    struct view *view = exchange->view;
    uid_t uid = exchange->caller->uid;
    struct run run;

    (void)leases_restore(view, false);
    int r =
        run_load(view, uid, exchange->call.id ? exchange->call.id : newest_run(view, uid), &run);
    if (r == -ENOENT && !has_leases(view->node.source))
        return fail_no_leases(view, scheduler_info(view->node.source)->to_submit);
    if (r == -ENOENT)
        return fail(&view->error, ENOENT, "you have no submitted run %s%son %s; see gres history",
                    or_else(exchange->call.id, ""), exchange->call.id ? " " : "", view->node.name);
    run.launch = NULL;
    if (r >= 0)
        run_write(&exchange->rows, &run);
    return r;
}
