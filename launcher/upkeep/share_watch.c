#include "launcher/upkeep/share_watch.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "launcher/fence/caps.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/records/mark_ending.h"
#include "launcher/records/terminal.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define INTERVAL (5 * USEC_PER_SEC)
#define TURN_SECONDS 120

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

static bool needs_warning(const struct share_account *account, int64_t now)
{
    int64_t warned = account->lease->warned_over;

    return account_excess(account) && account->lease->state != GRANT_ENDING &&
           (!warned || now >= warned + WARNING_LIFE);
}

void shares_enforce(struct view *view, const struct node_accounts *all)
{
    int64_t now = monotonic_usec();

    EACH (accounts, all->at, all->n) {
        const struct share_account *offender = accounts_offender(accounts, now);
        if (offender)
            end(view, accounts, offender);
        EACH (account, accounts->at, accounts->n)
            if (needs_warning(account, now))
                warn(view, account);
    }
}

/* What the last full look found. */
struct watch {
    struct pool pool;
    struct all_records records;
    struct node_accounts accounts;
    uint32_t stamp; /* from before the look; 0 if it cannot be relied on */
    bool asks;      /* some lease has a share */
};

/* Changes with the records, the users' cgroups and the processes on the GPUs; 0 if unknown. */
static uint32_t stamp_of(struct view *view, const struct all_records *records)
{
    uint32_t stamp = 1;

    EACH (holdings, records->users, records->n_users) {
        uint32_t own = store_stamp(&view->store, holdings->uid);
        struct stat slice = {0};
        if (!own)
            return 0;
        (void)stat(pool_printf(view->pool, CGROUP_ROOT "%s",
                               cgroup_of_user(view->pool, holdings->uid, NULL)),
                   &slice);
        stamp = (stamp * 31 + own) * 31 + (uint32_t)(slice.st_ino + slice.st_nlink);
    }
    /* A sum, as a driver lists them in any order. */
    EACH (context, view->drivers.contexts, view->drivers.n_contexts)
        stamp += hash_text((uint32_t)context->pid, context->file);
    return stamp;
}

/* Whether the same processes, at their new sizes, call for no warning and no end. */
static bool stays_calm(struct view *view, const struct watch *watch)
{
    int64_t now = monotonic_usec();

    EACH (accounts, watch->accounts.at, watch->accounts.n) {
        accounts_recharge(accounts, &view->drivers);
        EACH (account, accounts->at, accounts->n)
            if (needs_warning(account, now))
                return false;
        if (accounts_offender(accounts, now))
            return false;
    }
    return true;
}

/* Returns false once there is nothing to watch. */
static bool look(struct watch *watch, const struct drivers *answer)
{
    struct view view;

    pool_free(&watch->pool);
    watch->records = (struct all_records){0};
    watch->accounts = (struct node_accounts){0};
    view_load(&watch->pool, &view);
    view.drivers = *answer;
    /* A share whose record does not read would pass for memory without a lease. */
    if (all_records_load(&view.store, &watch->records, &view.error) < 0 || view.policy_problem) {
        watch->stamp = 0;
        return true;
    }
    EACH (holdings, watch->records.users, watch->records.n_users)
        (void)caps_sync(&view, holdings->uid, false);
    watch->asks = has_shares(&view, &watch->records);
    if (watch->asks && answer->asked)
        watch->accounts = shares_measure(&view, &watch->records);
    else
        watch->stamp = 0;
    shares_enforce(&view, &watch->accounts);
    return shares_need_watching(&view, &watch->records);
}

static bool take_turn(struct watch *watch)
{
    FATAL_POOL(pool);
    struct view view = {.pool = &pool, .store = {&pool, STATE_DIRECTORY}};

    if (watch->asks)
        view_ask_drivers(&view, INTERVAL / 2, DRIVER_PATIENCE);
    uint32_t stamp = stamp_of(&view, &watch->records);
    if (stamp && stamp == watch->stamp && view.drivers.asked && stays_calm(&view, watch))
        return true;
    watch->stamp = stamp;
    return look(watch, &view.drivers);
}

void share_watch(struct view *view)
{
    struct watch watch = {.pool.exhausted = die_out_of_memory,
                          .asks = has_leases(view->node.source) && view_keeps_shares(view)};

    (void)prctl(PR_SET_NAME, "gresd-shares");
    do {
        alarm(TURN_SECONDS);
        (void)usleep(INTERVAL);
        /* Nobody waits for a child that a driver has held up. */
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    } while (take_turn(&watch));
    pool_free(&watch.pool);
    /* The last tick may have seen a cap that is lifted by now. */
    gresd_wake(&view->store);
}
