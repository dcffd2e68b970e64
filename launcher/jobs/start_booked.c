#include "launcher/ending/end_grant.h"
#include "launcher/fence/daemon_guard.h"
#include "launcher/fence/fence.h"
#include "launcher/fence/granting.h"
#include "launcher/fence/job_scope.h"
#include "launcher/holders/strays.h"
#include "launcher/jobs/end.h"
#include "launcher/jobs/start.h"
#include "launcher/jobs/sync.h"
#include "launcher/node/refresh_node.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/renew_terms.h"
#include "launcher/scheduler/torque.h"
#include "launcher/state/outages.h"
#include "launcher/state/user_settings.h"
#include "pam_gres/policy/decision.h"

#define PROLOG_PATIENCE (4 * USEC_PER_SEC) /* the node daemon stalls while a prologue runs */

static int learn_demand(struct view *view, const struct job_event *job, struct grant *grant,
                        struct demand *ret)
{
    struct scheduler_context context = view_scheduler_context(view, PROLOG_PATIENCE);
    struct strv skipped = {0};

    int r = scheduler_of(grant->source)->demand(&context, job, grant, ret, &skipped, &view->error);
    if (inventory_is_blank(&view->inventory) && (r < 0 || skipped.n || ret->wants.n))
        return fail(&view->error, EBUSY, "%s", view->inventory.awaits);
    EACH_STRING (name, skipped)
        log_problem("job %s asks for the GRES '%.60s', which %s does not have; skipped", grant->id,
                    *name, view->node.name);
    return r;
}

static int fail_in_use(struct view *view, const struct demand *demand)
{
    if (idset_empty(&demand->indexes))
        return fail(&view->error, EBUSY, "the job needs %s, and too many are still in use on %s",
                    wants_format(view->pool, &demand->wants), view->node.name);
    return fail(&view->error, EBUSY,
                "the job was given GPU number %s, and what it needs is still in use on %s",
                idset_format(view->pool, &demand->indexes), view->node.name);
}

/* As the work of a job from before gres setup. With `own`, that user's may be this very job's. */
static void close_in_use(struct view *view, const struct all_records *records, uid_t own,
                         struct ledger *ledger)
{
    struct holders strays = strays_find(view, records, &view->drivers);

    ledger_close_strays(ledger, &strays, own);
}

static int book(struct view *view, const struct demand *demand, bool has_begun, struct grant *grant)
{
    bool wants_device =
        !idset_empty(&demand->indexes) || demand_wants_a_device(&view->inventory.gres, demand);

    if (wants_device)
        view_ask_drivers(view, 0, DRIVER_PATIENCE);

    struct allocation allocation;
    struct all_records records;
    AUTO_FD int lock = granting_begin(view, &records);

    if (lock < 0)
        return lock;

    struct ledger ledger = ledger_of_records(view, &records);
    int r = demand_check(view->pool, &ledger, demand, &view->error);
    if (r < 0)
        return r;
    const struct outage *outages = outages_find(view);
    const char *outage = outages_prevent(view->pool, &ledger, outages, demand);
    if (outage)
        return fail(&view->error, EBUSY, "%s", outage);
    ledger_close_outages(&ledger, outages);
    if (wants_device)
        close_in_use(view, &records, has_begun ? grant->uid : UNKNOWN_UID, &ledger);
    if (allocate(view->pool, &ledger, demand, &allocation) != SHORT_OF_NOTHING)
        return fail_in_use(view, demand);
    allocation_fill(view->pool, &view->inventory, &allocation, grant);
    r = granting_add(view, &records, grant);
    return r < 0 ? r : node_refresh_shared_cores(view, &records);
}

static void end_jobs_that_are_over(struct view *view)
{
    struct all_records records;

    (void)jobs_sync(view, JOBS_ALL, EVERY_USER, PROLOG_PATIENCE);
    (void)all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records)
        if (grant->state == GRANT_ENDING)
            (void)grant_end(view, grant, AS_MARKED);
}

int job_start_booked(struct view *view, const struct job_event *job)
{
    struct grant grant = {.id = job->id,
                          .uid = job->uid,
                          .user = job->user,
                          .source = view->node.source,
                          .start = time(NULL)};
    struct demand demand;

    if (view->node.problem)
        return fail(&view->error, EINVAL, "%s", view->node.problem);
    int r = job_ends(view, job, "the job was started again");
    if (r >= 0)
        r = learn_demand(view, job, &grant, &demand);
    if (r < 0)
        return r;

    r = book(view, &demand, job->phase == HOOK_JOIN, &grant);
    if (r == -EBUSY) { /* the scheduler counts them as free, so an epilogue may have been missed */
        end_jobs_that_are_over(view);
        r = book(view, &demand, job->phase == HOOK_JOIN, &grant);
    }
    if (r >= 0)
        daemon_guard_renew(view);
    if (r >= 0 && job->process)
        r = job_scope_start(view, &grant, job->process, true);
    if (r >= 0)
        (void)terms_renew_quickly(view, grant.uid);
    if (r >= 0 && fence_sync(view, grant.uid, 0) < 0)
        log_problem("%s", view->error.text); /* that only keeps logins out */

    /* Only marked: the scope may hold the process that has yet to tell the scheduler of the
     * failure. */
    struct error reason = view->error;
    if (r < 0 && grant.recorded)
        (void)grant_mark_ending(view, &grant, BECAUSE(END_NOT_BEGUN, "it could not be confined"));
    else
        gresd_wake(&view->store);
    view->error = reason;
    return r;
}

int job_join_booked(struct view *view, const struct job_event *job, struct strv *variables)
{
    struct job_event start = *job;
    struct holdings holdings;
    struct settings settings;
    struct decision decision = {0};
    struct grant *grant = &decision.grant;

    int r = store_load_grant(&view->store, job->uid, job->id, grant, &view->error);
    start.process = 0;
    /* The job began before the hook was there. */
    if (r == -ENOENT && (r = job_start_booked(view, &start)) >= 0)
        r = store_load_grant(&view->store, job->uid, job->id, grant, &view->error);
    if (r >= 0)
        r = job_scope_start(view, grant, job->process, false);
    if (r >= 0)
        r = store_load_holdings(&view->store, job->uid, &holdings, &view->error);
    if (r < 0)
        return r;
    if (user_settings_of_uid(view, job->uid, &settings) < 0)
        settings = view->policy.everyone;
    (void)decide_within_grant(view->pool, &settings, &decision);
    return grant_environment(view->pool, grant, decision.visibility, variables);
}

/* Only the names of which something is out of service, or in use without a grant. */
static struct wants counts_in_service(struct view *view, const struct all_records *records)
{
    struct wants totals = inventory_totals(view->pool, &view->inventory), lowered = {0};
    struct ledger ledger = ledger_new(view->pool, &view->inventory);

    view_ask_drivers(view, 0, DRIVER_PATIENCE);
    ledger_close_outages(&ledger, outages_find(view));
    close_in_use(view, records, UNKNOWN_UID, &ledger);
    EACH (total, totals.at, totals.n) {
        struct want left = *total;
        for (size_t i = 0; i < view->inventory.gres.n; i++)
            if (ledger.closed[i] && streq(view->inventory.gres.at[i].name, total->name))
                left.count -= view->inventory.gres.at[i].count;
        if (left.count != total->count)
            *PUSH(view->pool, lowered.at, lowered.n) = left;
    }
    return lowered;
}

int jobs_can_start(struct view *view, struct wants *ret_lowered)
{
    struct all_records records;

    if (view->node.problem)
        return fail(&view->error, EINVAL, "%s", view->node.problem);
    daemon_guard_renew(view);
    if (inventory_is_blank(&view->inventory))
        return fail(&view->error, EAGAIN, "%s", view->inventory.awaits);
    int r = all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records)
        if (grant->state == GRANT_ENDING)
            r = fail(&view->error, EAGAIN, "job %s is still being taken back", grant->id);
    if (r >= 0 && view_enforces(view))
        *ret_lowered = counts_in_service(view, &records);
    return r;
}
