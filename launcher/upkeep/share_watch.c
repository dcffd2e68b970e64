#include "launcher/upkeep/share_watch.h"

#include <sys/prctl.h>

#include "launcher/fence/caps.h"
#include "launcher/holders/share_use.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/records/mark_ending.h"
#include "launcher/records/terminal.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define INTERVAL (5 * USEC_PER_SEC)
#define SHIFT (60 * USEC_PER_SEC)

static bool has_shares(const struct view *view, const struct all_records *records)
{
    EACH_GRANT (grant, records)
        EACH (gres, grant->gres, grant->n_gres)
            if (gres->share && gres->keeping && view_keeps_shares(view))
                return true;
    return false;
}

bool shares_need_watching(struct view *view, const struct all_records *records)
{
    EACH (holdings, records->users, records->n_users)
        if (access(store_user_path(&view->store, holdings->uid, "caps", ""), F_OK) == 0)
            return true;
    EACH_GRANT (grant, records)
        EACH (gres, grant->gres, KIND(grant)->is_lease ? 0 : grant->n_gres)
            if (gres->capped && view_enforces(view))
                return true;
    return has_shares(view, records);
}

static const char *describe_use(struct pool *pool, const struct share_account *account)
{
    const struct gres *held = account->held;

    return pool_printf(pool, "%s of gpu %d, over its share of %s (%s with a context's overhead)",
                       format_size(pool, account->used), held->index,
                       format_size(pool, held->share), format_size(pool, held->room));
}

static void warn(struct view *view, const struct share_account *account)
{
    struct grant lease = *account->lease;
    const char *use = describe_use(view->pool, account);
    AUTO_FD int lock = grant_lock(view, &lease);

    lease.warned_over = monotonic_usec();
    if (lock < 0 || grant_save(view, &lease) < 0)
        return;
    close_fd(&lock);
    (void)terminals_tell(view, &lease, "lease %s uses %s; it ends if that cuts into another share",
                         lease.id, use);
    log_problem("%s's lease %s uses %s", lease.user, lease.id, use);
    /* A driver that was loaded anew has forgotten its limits. */
    (void)caps_sync(view, lease.uid, true);
}

static void end(struct view *view, const struct gpu_accounts *accounts,
                const struct share_account *account)
{
    struct grant lease = *account->lease;
    const char *reason = pool_printf(view->pool, "it used %s, and the other shares lacked %s",
                                     describe_use(view->pool, account),
                                     format_size(view->pool, accounts_shortfall(accounts)));

    if (grant_mark_ending(view, &lease, BECAUSE(END_OVER_SHARE, reason)) >= 0)
        gresd_wake(&view->store);
}

bool shares_look(struct view *view, const struct all_records *records)
{
    struct node_accounts all = shares_measure(view, records);
    int64_t now = monotonic_usec();
    bool any = false;

    EACH (accounts, all.at, all.n) {
        const struct share_account *offender = accounts_offender(accounts, now);
        if (offender)
            end(view, accounts, offender);
        EACH (account, accounts->at, accounts->n) {
            int64_t warned = account->lease->warned_over;
            any |= account_excess(account) > 0;
            if (account_excess(account) && account != offender &&
                (!warned || now >= warned + WARNING_LIFE))
                warn(view, account);
        }
    }
    return any;
}

/* Changes with all that a look depends on; 0 if that is not known. */
static uint32_t stamp_of(struct view *view, const struct all_records *records)
{
    const struct drivers *drivers = &view->drivers;
    uint32_t stamp = 1;

    EACH (holdings, records->users, records->n_users) {
        uint32_t own = store_stamp(&view->store, holdings->uid);
        if (!own)
            return 0;
        stamp = stamp * 31 + own;
    }
    EACH (context, drivers->contexts, drivers->n_contexts)
        stamp = (stamp * 31 + (uint32_t)context->pid) * 31 + (uint32_t)(context->memory >> 20);
    return stamp;
}

struct watch {
    struct all_records users; /* only their uids */
    bool asks;                /* some lease has a share */
    uint32_t calm;            /* the stamp at the last look, if that found nobody over */
};

/* Returns false once there is nothing to watch. */
static bool take_turn(struct view *outer, struct watch *watch)
{
    FATAL_POOL(pool);
    struct view view = {.pool = &pool, .store = {&pool, outer->store.directory}};
    struct all_records records;

    if (watch->asks)
        view_ask_drivers(&view, INTERVAL / 2, DRIVER_PATIENCE);
    uint32_t stamp = stamp_of(&view, &watch->users);
    if (watch->asks && stamp && stamp == watch->calm)
        return true;

    struct drivers answer = view.drivers;
    view_load(&pool, &view);
    view.drivers = answer;
    /* A share whose record does not read would pass for memory without a lease. */
    if (all_records_load(&view.store, &records, &view.error) < 0 || view.policy_problem)
        return true;
    if (!shares_need_watching(&view, &records)) {
        gresd_wake(&view.store); /* the last tick may have seen a cap that is lifted by now */
        return false;
    }
    watch->users = (struct all_records){0};
    EACH (holdings, records.users, records.n_users) {
        (void)all_records_of_user(outer->pool, &watch->users, holdings->uid);
        (void)caps_sync(&view, holdings->uid, false);
    }
    watch->asks = has_shares(&view, &records);
    watch->calm = watch->asks && answer.asked && !shares_look(&view, &records) ? stamp : 0;
    return true;
}

void share_watch(struct view *view)
{
    int64_t until = monotonic_usec() + SHIFT;
    struct watch watch = {0};

    (void)prctl(PR_SET_NAME, "gresd-shares");
    (void)all_records_load(&view->store, &watch.users, &view->error);
    watch.asks = has_shares(view, &watch.users);
    do
        (void)usleep(INTERVAL);
    while (take_turn(view, &watch) && monotonic_usec() < until);
}
