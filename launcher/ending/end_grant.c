#include "launcher/ending/end_grant.h"

#include "launcher/ending/evict.h"
#include "launcher/fence/caps.h"
#include "launcher/fence/fence.h"
#include "launcher/fence/following.h"
#include "launcher/fence/recover_grant.h"
#include "launcher/holders/desktops.h"
#include "launcher/records/ended_jobs.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/outbox.h"
#include "launcher/records/past_use.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/stall_runs.h"
#include "launcher/records/systemd.h"
#include "launcher/records/terminal.h"
#include "launcher/state/history.h"
#include "launcher/state/places.h"
#include "launcher/state/runs.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/confine/cgroup.h"

static int plan_and_narrow(struct view *view, const struct grant *grant, struct end_plan *ret)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);
    struct desktops desktops = desktops_load(view->pool, view);
    struct end_facts facts = {.grant = grant,
                              .desktop = desktop_cgroups(&desktops, grant->uid),
                              .terms = terms_load(view, grant->uid),
                              .enforces = view_enforces(view),
                              .audit = view->node.audit,
                              .own_cgroup = cgroup_of_process(view->pool, getpid())};

    int r = lock < 0 ? lock : user_load_mended(view, grant->uid, &facts.holdings, &facts.places);
    if (r < 0)
        return r;
    r = fence_list_units(view->pool, facts.places.slice, &facts.units);
    if (r < 0)
        return fail_result(&view->error, r, "cannot list %s", facts.places.slice);

    EACH (scope, facts.places.scopes.at, facts.places.scopes.n)
        if (scope->in_job && strv_has(&scope->grants, grant->id))
            facts.step_is_gone = !cgroup_populated(
                view->pool, pool_printf(view->pool, "%s/../slurm", scope->cgroup));
    EACH (scope, facts.places.scopes.at, facts.places.scopes.n)
        if (!grant->terminated && scope->leader.pid && !process_alive(scope->leader))
            strv_add(view->pool, &facts.leaderless, scope->unit);
    *ret = end_plan(view->pool, &facts);
    EACH (scope, ret->narrowed.at, ret->narrowed.n) {
        struct limits limits = {0};
        if (facts.holdings.fenced && has_leases(view->node.source))
            (void)scope_follow(view->pool, &facts.holdings, facts.terms.memory.login, scope);
        if (facts.holdings.fenced)
            limits_of_scope(view->pool, &view->node, scope, &limits);
        if (systemd_limit(view, scope->unit, &limits, LIMIT_ALL) < 0 ||
            store_save_scope(&view->store, grant->uid, scope, &view->error) < 0)
            log_problem("%s", view->error.text);
    }
    return 0;
}

/*
 * A run whose command has not started still has its ticket. It waits on, unless it was cancelled.
 * Without a stall it would take the GPU again at once, and meet the same fault. A run that yields
 * has its ticket to the last.
 */
static void settle_ticket(struct view *view, const struct grant *lease)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);
    struct stalls stalls = stalls_list(&view->store);
    int64_t number = lease_number(lease->id);
    struct waiter waiter = {.number = number, .uid = lease->uid};
    struct ticket ticket;

    if (ticket_load(&view->store, lease->id, &ticket, &view->error) >= 0)
        waiter = waiter_of(&ticket);
    if (!lease_is_preparing(lease) || end_cancels_run(lease->cause))
        waiter_remove(&view->store, number);
    else if (!stalls_find(&stalls, &waiter))
        stall_put(view, stall_for(&waiter, !lease->asker.pid), lease->reason);
}

/* A reservation whose time ran out while the node was off was held only until then. */
static int64_t time_of_end(const struct grant *grant)
{
    bool came_back_expired = KIND(grant)->outlasts_reboot && grant->end &&
                             grant_deadline(grant, grant->end) < grant->recorded;

    return came_back_expired ? grant->end : time(NULL);
}

static void tell_of_end(struct view *view, const struct grant *grant)
{
    struct event event = grant_event(view, "end", grant, grant->reason);

    if (grant->cause == END_GAVE_WAY)
        event.cause = CAUSE_GAVE_WAY;
    if (grant->has_status)
        event.status = pool_printf(view->pool, "%d", grant->status);
    if (KIND(grant)->is_lease && !grant_has_history(grant))
        event.cause = CAUSE_NOT_BEGUN;
    (void)journal_event(view->pool, &event, "ended %s %s of %s (%s): %s", grant_noun(grant),
                        grant_name(grant), grant->user, grant_describe_gres(view->pool, grant),
                        grant->reason);
    if (!KIND(grant)->is_lease)
        job_note_ended(view, grant->uid, grant->id);
    else if (!event.cause)
        past_use_charge(view, grant);
    /* A full /run must not keep the GPU from being taken back. */
    if (outbox_put(view, grant, time_of_end(grant)) < 0)
        log_problem("the history lacks the end of %s: %s", grant->id, view->error.text);
}

static void remove_record(struct view *view, struct grant grant)
{
    struct holdings holdings;
    struct places places;
    struct grant now;

    /* The supervisor has exited by now, and may have added a status to the record. */
    if (KIND(&grant)->supervised &&
        store_reload_grant(&view->store, &grant, &now, &view->error) >= 0) {
        now.cause = now.cause ? now.cause : grant.cause;
        now.reason = or_else(now.reason, grant.reason);
        grant = now;
    }
    if (grant.cause != END_GAVE_WAY &&
        (lease_is_preparing(&grant) || access(ticket_path(&view->store, grant.id), F_OK) == 0))
        settle_ticket(view, &grant);

    AUTO_FD int lock = lock_take(view, LOCK_USER, grant.uid);
    /* It was released just now, and whoever did so ends it. */
    if (grant.cause == END_GAVE_WAY &&
        store_reload_grant(&view->store, &grant, &now, &view->error) >= 0 &&
        end_cancels_run(now.cause))
        return;
    tell_of_end(view, &grant);
    if (user_load_mended(view, grant.uid, &holdings, &places) < 0)
        return;
    if (streq(holdings.choice, grant.id))
        store_remove(&view->store, grant.uid, "choice", "");

    const struct grant *recorded = holdings_find(&holdings, grant.id);
    if (!recorded || recorded->recorded != grant.recorded)
        return;
    store_remove(&view->store, grant.uid, "copy.", grant.id);
    store_remove(&view->store, grant.uid, "grant.", grant.id);
}

/* A shell that stays gets the user's other grants through the fence, but not their variables. */
static const char *advice_on_others(struct view *view, const struct grant *grant)
{
    struct holdings holdings;

    (void)store_load_holdings(&view->store, grant->uid, &holdings, &view->error);
    EACH (other, holdings.grants, holdings.n_grants)
        if (other->state != GRANT_ENDING && (!KIND(other)->is_lease || grant_joinable(other)))
            return pool_printf(view->pool,
                               "; you still have %s %s: for its variables, run gres shell -j %s",
                               grant_noun(other), grant_name(other), grant_name(other));
    return "";
}

static int carry_out(struct view *view, const struct grant *grant)
{
    struct end_plan plan;
    bool told = !view->node.audit && !grant->terminated &&
                terminals_tell(view, grant, "%s %s has ended: %s%s", grant_noun(grant),
                               grant_name(grant), grant->reason, advice_on_others(view, grant));

    /* If the fence does not narrow, the holders still go, and the rest is tried again later. */
    int narrowed = fence_sync(view, grant->uid, 0);
    struct error why_not = view->error;
    /* Only now, as the logins of a suspended job were frozen. A submitted run has no terminal. */
    if (told && (!KIND(grant)->supervised || terms_load(view, grant->uid).needs_grant))
        (void)usleep(READING_PAUSE);
    int r = plan_and_narrow(view, grant, &plan);
    if (r >= 0)
        r = evict(view, grant, &plan);
    if (r < 0)
        return r;
    if (narrowed < 0 && narrowed != -ERANGE && slice_is_active(view, grant->uid))
        return fail(&view->error, EAGAIN, "%s", why_not.text);
    remove_record(view, *grant);
    /* Only now, with its work gone, does the fence lose the grant's memory. */
    if (narrowed >= 0 && fence_sync(view, grant->uid, 0) < 0)
        log_problem("the fence of uid %u: %s", grant->uid, view->error.text);
    return 0;
}

static int end_locked(struct view *view, const struct grant *grant, struct ending why)
{
    AUTO_FD int lock = lock_take(view, LOCK_END, hash_text(0, grant->id));
    struct grant now;

    if (lock < 0)
        return lock;
    int r = store_reload_grant(&view->store, grant, &now, &view->error);
    if (r == -ENOENT)
        return 0;
    if (r < 0)
        return r;

    r = now.state == GRANT_ENDING ? 0 : grant_mark_ending(view, &now, why);
    if (r < 0 && r != -ESTALE)
        return r;
    now.cause = now.cause ? now.cause : why.cause;
    now.reason = or_else(now.reason, or_else(why.reason, "it is over"));
    return carry_out(view, &now);
}

int grant_end(struct view *view, const struct grant *grant, struct ending why)
{
    int r = end_locked(view, grant, why);

    /* What the lease had of a GPU's memory is another's from now on. */
    if (r >= 0 && KIND(grant)->is_lease && grant_shares_a_gpu(grant))
        (void)caps_sync(view, grant->uid, false);
    return r;
}
