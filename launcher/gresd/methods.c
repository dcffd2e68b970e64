#include "launcher/gresd/methods.h"

#include <signal.h>

#include "launcher/fence/caps.h"
#include "launcher/jobs/sync.h"
#include "launcher/leases/restore.h"
#include "launcher/node/refresh_node.h"
#include "launcher/node/renew_inventory.h"
#include "launcher/records/renew_scheduler_drains.h"
#include "launcher/records/write_tallies.h"
#include "launcher/state/scheduler_drains.h"
#include "launcher/util/fatal_pool.h"

#define LEAST_MEMORY (4 << 20)
#define MOST_PROBLEMS 1000

static int method_survey(struct exchange *exchange)
{
    int r = exchange->call.force ? node_refresh(exchange->view, REFRESH_FORCE | REFRESH_ACCEPT_LOSS)
                                 : node_refresh_if_changed(exchange->view);

    if (exchange->call.force) /* the fences have to follow */
        gresd_wake(&exchange->view->store);
    exchange->reply.notice = exchange->view->node.problem;
    return r;
}

/* Before a job's time limit is shown. Without an answer the old one stands, and nobody is told. */
static int method_recheck(struct exchange *exchange)
{
    struct view *view = exchange->view;
    uid_t caller = exchange->caller->uid;
    struct account account = {.uid = caller && view->inventory.slurm.private_jobs ? caller
                                                                                  : EVERY_USER};

    int r = exchange->call.user ? exchange_account(exchange, &account) : 0;
    if (r >= 0 && exchange->call.all)
        scheduler_drains_renew(view, BRIEF_PATIENCE);
    if (r >= 0)
        (void)jobs_sync(view, JOBS_STALE, account.uid, BRIEF_PATIENCE);
    return r;
}

const struct method methods[] = {
    {"Survey", ANY_USER, .run = method_survey},
    {"Prepare", ANY_USER, .run = method_prepare, .shared = true},
    {"Enter", ANY_PROCESS, .run = method_enter, .changes_grants = true},
    {"EnterFence", ANY_PROCESS, .run = method_enter_fence, .changes_grants = true},
    {"Fence", ANY_USER, .run = method_fence},
    {"FencePeer", DOCKER_PROXY, .run = method_fence_peer},
    {"PlaceContainer", DOCKER_PROXY, .run = method_place_container},
    {"FenceKept", ONLY_ROOT, .run = method_fence_kept},
    {"Narrow", ANY_PROCESS, .run = method_narrow},
    {"Trace", ONLY_ROOT, .run = method_trace},
    {"Use", ANY_USER, .run = method_use},
    {"Lease", ANY_PROCESS, .run = method_lease, .changes_grants = true},
    {"Book", ANY_USER, .run = method_book, .changes_grants = true},
    {"Submit", ANY_PROCESS, .run = method_submit, .changes_grants = true},
    {"Fetch", ANY_PROCESS, .run = method_fetch},
    {"Begin", ANY_PROCESS, .run = method_begin, .changes_grants = true},
    {"Finish", ANY_PROCESS, .run = method_finish, .takes_back = true}, /* it wakes gresd itself */
    {"Notice", ANY_PROCESS, .run = method_notice, .takes_back = true},
    {"Retry", ANY_PROCESS, .run = method_retry, .changes_grants = true},
    {"Run", ANY_USER, .run = method_runs, .takes_back = true},
    {"Hold", ANY_USER, .run = method_hold, .changes_grants = true, .takes_back = true},
    {"Unhold", ANY_USER, .run = method_unhold, .changes_grants = true, .takes_back = true},
    {"Top", ANY_USER, .run = method_top, .changes_grants = true, .takes_back = true},
    {"Environment", ANY_USER, .run = method_environment},
    {"Extend", ANY_USER, .run = method_extend, .changes_grants = true},
    {"Release", ANY_USER, .run = method_release, .changes_grants = true, .takes_back = true},
    {"Drain", ONLY_ROOT, .run = method_drain, .changes_grants = true},
    {"Resume", ONLY_ROOT, .run = method_resume, .changes_grants = true},
    {"Usage", ANY_USER, .run = method_usage},
    {"OwnRuns", ANY_USER, .run = method_own_runs, .takes_back = true},
    {"Report", ANY_USER, .run = method_report},
    {"History", ANY_USER, .run = method_history},
    {"Refusals", ANY_USER, .run = method_refusals},
    {"Recheck", ANY_USER, .run = method_recheck, .changes_grants = true, .shared = true},
    {"Others", ANY_USER, .run = method_others},
    {"TryScheduler", ANY_USER, .run = method_try_scheduler, .shared = true},
    {"TryStore", ANY_USER, .run = method_try_store, .takes_back = true, .shared = true},
};

const size_t n_methods = ARRAY_SIZE(methods);

int method_admit(const struct method *method, const struct caller *caller, struct error *error)
{
    if (method->callers == ANY_USER || method->callers == ANY_PROCESS ||
        (method->callers != NOBODY && caller->uid == 0) ||
        (method->callers == DOCKER_PROXY && caller->is_proxy))
        return 0;
    return fail(error, EPERM, "only root%s may call %s",
                method->callers == DOCKER_PROXY ? " and Docker's proxy" : "", method->name);
}

int call_parse(struct pool *pool, const char *text, uid_t sender, struct call *ret,
               struct error *error)
{
    struct record record;

    if (strlen(text) > CALL_SIZE_LIMIT)
        return fail(error, EMSGSIZE, "the request is over the limit of %d bytes", CALL_SIZE_LIMIT);
    int r = record_parse(pool, "the request", text, &record, error);
    if (r >= 0)
        r = record_get(&record, &call_row, ret, error);
    if (r < 0)
        return r;

    const struct request *request = &ret->request;
    if (sender != 0 && (ret->user || ret->service || ret->from || ret->connection || ret->force ||
                        KIND(ret)->has_login_terms))
        return fail(error, EPERM, "only root may speak for a login or another user");
    struct strv ids = split(pool, ret->id, ",");
    if (ret->id && !ids.n)
        strv_add(pool, &ids, ret->id);
    EACH_STRING (id, ids)
        if (!grant_name_valid(*id))
            return fail(error, EINVAL, "'%.60s' is not the id of a job or lease", *id);
    if (request->memory > 0 && request->memory < LEAST_MEMORY)
        return fail(error, ERANGE, "no program can start in less than --mem=4M");
    if (request->signal < 0 || request->signal >= SIGRTMIN || request->signal_lead < 0 ||
        request->signal_lead > INT32_MAX)
        return fail(error, ERANGE, "the request's signal is out of range");
    if (request->note && strlen(request->note) > NOTE_LIMIT)
        return fail(error, EMSGSIZE, "the note is over the limit of %d bytes", NOTE_LIMIT);
    if (request->cpus < 0 || request->memory < 0 || request->time < 0 || request->time > INT32_MAX)
        return fail(error, ERANGE, "the request's CPUs, memory or time are out of range");
    return 0;
}

const char *method_answer(const struct method *method, struct view *view, struct caller *caller,
                          const char *request)
{
    struct exchange exchange = {.view = view, .caller = caller, .rows.pool = view->pool};
    struct text body = {.pool = view->pool};

    if (call_parse(view->pool, request, caller->uid, &exchange.call, &view->error) < 0 ||
        (method->callers == ANY_PROCESS && caller_identify(view->pool, caller, &view->error) < 0) ||
        method->run(&exchange) < 0)
        return NULL;
    exchange.reply.problems.n = (size_t)min_of((int64_t)exchange.reply.problems.n, MOST_PROBLEMS);
    row_write(&body, &reply_row, &exchange.reply);
    text_add(&body, "%s", text_get(&exchange.rows));
    return record_seal(&body);
}

/* A job that is on record by now, complete or not, is what a login has come for. */
static bool has_running_job(struct view *view, uid_t uid)
{
    struct holdings holdings;

    (void)store_load_holdings(&view->store, uid, &holdings, &view->error);
    EACH (grant, holdings.grants, holdings.n_grants)
        if (grant->state != GRANT_ENDING && !grant->suspended)
            return true;
    return false;
}

int method_prepare(struct exchange *exchange)
{
    struct holdings holdings;
    struct account account;

    /* The first login after a boot may come before the first tick. */
    (void)leases_restore(exchange->view);
    int r = exchange_account(exchange, &account);
    if (r >= 0 && (exchange->call.force || view_misses_slurmd(exchange->view)))
        r = node_refresh(exchange->view, 0);
    if (r >= 0)
        r = exchange_prepare(
            exchange, &account,
            exchange->call.find_jobs && !has_running_job(exchange->view, account.uid), &holdings);
    /* No limit of a lease is worth refusing a login for. */
    if (r == 0 && caps_sync(exchange->view, account.uid, false) < 0 &&
        !has_leases(exchange->view->node.source))
        r = -EAGAIN;
    return r > 0 ? -EIO : r;
}
