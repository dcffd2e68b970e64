/* What several methods need to know of their caller. */
#include "launcher/fence/fence.h"
#include "launcher/gresd/methods.h"
#include "launcher/jobs/sync.h"
#include "launcher/records/renew_terms.h"

int exchange_account(struct exchange *exchange, struct account *ret)
{
    struct view *view = exchange->view;

    if (exchange->call.user)
        return account_by_name(view->pool, exchange->call.user, ret, &view->error);
    return account_by_uid(view->pool, exchange->caller->uid, ret, &view->error);
}

int exchange_caller_name(struct exchange *exchange, const char **ret)
{
    struct view *view = exchange->view;
    struct account account;
    int r = account_by_uid(view->pool, exchange->caller->uid, &account, &view->error);

    *ret = r < 0 ? terms_load(view, exchange->caller->uid).user : account.name;
    return *ret ? 0 : r;
}

int fail_no_leases(struct view *view, const char *instead)
{
    return fail(&view->error, EPERM, "%s hands out the GRES of %s, so there are no leases; use %s",
                scheduler_info(view->node.source)->title, view->node.name, instead);
}

bool exchange_may_change(const struct exchange *exchange, uid_t owner)
{
    return exchange->caller->uid == 0 || exchange->caller->uid == owner;
}

/* A job from before Scheduler= was changed passes for a lease, as no scheduler will end it. */
int exchange_find_lease(struct exchange *exchange, const struct all_records *records,
                        const char *instead, struct grant *ret)
{
    struct view *view = exchange->view;
    const struct grant *grant = all_records_find(records, exchange->call.id);

    if (instead && (!grant || grant->source == view->node.source))
        return fail_no_leases(view, instead);
    if (!grant)
        return fail(&view->error, ENOENT, "there is no lease %s on %s; see gres status",
                    exchange->call.id, view->node.name);
    if (!exchange_may_change(exchange, grant->uid))
        return fail(&view->error, EPERM, "%s %s is %s's, not yours", grant_noun(grant),
                    grant_name(grant), grant->user);
    *ret = *grant;
    return 0;
}

int exchange_prepare(struct exchange *exchange, const struct account *account, bool find_jobs,
                     struct holdings *ret)
{
    struct view *view = exchange->view;
    uid_t uid = account->uid;
    int asked = 0;

    (void)terms_renew(view, uid);
    int r = store_load_holdings(&view->store, uid, ret, &view->error);
    if (r >= 0 && ret->damaged_ids.n)
        r = fence_sync(view, uid, 0);
    if (r < 0)
        return r;
    if (!has_leases(view->node.source) &&
        (find_jobs || ret->damaged_ids.n || holdings_have(ret, GRANT_REPORTED)))
        asked = jobs_sync_for_login(view, account, find_jobs, exchange->caller->called,
                                    &exchange->reply.notice);

    /* What is known still has to work when the scheduler does not answer. */
    struct error unanswered = view->error;
    r = fence_sync(view, uid, FENCE_NEEDED | (exchange->call.force ? FENCE_FORCE : 0));
    if (r >= 0)
        r = store_load_holdings(&view->store, uid, ret, &view->error);
    if (r < 0)
        return r;
    view->error = unanswered;
    return asked < 0;
}
