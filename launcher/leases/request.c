#include "launcher/leases/request.h"

#include "launcher/ending/end_grant.h"
#include "launcher/fence/granting.h"
#include "launcher/leases/driver_bar.h"
#include "launcher/leases/expiry.h"
#include "launcher/leases/queue.h"
#include "launcher/leases/restore.h"
#include "launcher/leases/turn.h"
#include "launcher/leases/within.h"
#include "launcher/records/counter.h"
#include "launcher/records/queue_index.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

#define QUEUE_LIMIT 1024
#define USER_SUBMISSIONS_LIMIT 10000
#define SUBMISSIONS_LIMIT 100000

struct attempt {
    struct view *view;
    struct lease_request *request;
    struct all_records records;
    struct waiters waiters;
};

static bool same_request(const struct ticket *ticket, uid_t uid, struct process_id asker,
                         int64_t token)
{
    return ticket->uid == uid && ticket->asker.pid == asker.pid &&
           ticket->asker.started == asker.started && ticket->token == token;
}

/* Replaces the draft with the ticket that an earlier call has left, if there is one. */
static bool find_ticket(struct attempt *attempt)
{
    struct ticket *draft = &attempt->request->ticket, known;
    struct view *view = attempt->view;

    EACH (waiter, attempt->waiters.at, attempt->waiters.n) {
        if (waiter->asker.pid != draft->asker.pid ||
            ticket_load(&view->store, lease_id(view->pool, waiter->number), &known, &view->error) <
                0 ||
            !same_request(draft, known.uid, known.asker, known.token))
            continue;
        *draft = known;
        return true;
    }
    return false;
}

int queue_check_room(const struct all_records *records, const struct waiters *waiters,
                     const struct ticket *ticket, size_t more, struct error *error)
{
    bool submits = KIND(ticket)->supervised;
    size_t own = more, all = more;

    EACH_GRANT (grant, records)
        own += grant->uid == ticket->uid && !submits;
    EACH (waiter, waiters->at, waiters->n) {
        all += submits == !waiter->asker.pid;
        own += submits == !waiter->asker.pid && waiter->uid == ticket->uid;
    }
    if (submits && own >= USER_SUBMISSIONS_LIMIT)
        return fail(error, EMFILE, "you %s the limit of %d submitted runs that wait",
                    more ? "would be over" : "are at", USER_SUBMISSIONS_LIMIT);
    if (!submits && own >= USER_LEASES_LIMIT)
        return fail(
            error, EMFILE,
            "you are at the limit of %d leases and waiting requests; gres submit takes more",
            USER_LEASES_LIMIT);
    if (all >= (submits ? SUBMISSIONS_LIMIT : QUEUE_LIMIT))
        return fail(error, ENFILE, "the queue is at its limit of %d requests",
                    submits ? SUBMISSIONS_LIMIT : QUEUE_LIMIT);
    return 0;
}

static bool find_lease(struct attempt *attempt)
{
    EACH_GRANT (grant, &attempt->records)
        if (same_request(&attempt->request->ticket, grant->uid, grant->asker, grant->token))
            attempt->request->lease = *grant;
    return attempt->request->lease.id;
}

int lease_settle_time(struct view *view, struct lease_request *request)
{
    struct ticket *ticket = &request->ticket;
    int64_t *time = &ticket->request.time;

    if (ticket->max_time && *time > ticket->max_time)
        return fail(&view->error, ERANGE, "%s is over your limit of MaxTime=%s",
                    format_duration(view->pool, *time), request->settings.of[SET_MAX_TIME].text);
    if (!*time && !ticket->within)
        *time = request->settings.of[SET_DEFAULT_TIME].value;
    if (ticket->max_time && (!*time || *time > ticket->max_time))
        *time = ticket->max_time;
    if (ticket->request.signal && ticket->request.signal_lead >= *time &&
        (*time || !ticket->request.yields))
        return fail(&view->error, EINVAL, "--signal needs a --time that is longer than its own");
    return 0;
}

static int join_queue(struct attempt *attempt)
{
    struct view *view = attempt->view;
    struct all_records *records = &attempt->records;
    struct ledger ledger = ledger_of_records(view, records);
    struct ticket *ticket = &attempt->request->ticket;
    struct demand demand;
    size_t count = attempt->request->count ? attempt->request->count : 1;

    /* The limits of its reservation are the only ones that it has. */
    if (ticket->within)
        ticket->max_time = ticket->idle_time = 0;
    int r = lease_settle_time(view, attempt->request);
    if (r >= 0 && ticket->within)
        r = within_check(view, records, ticket);
    /* Until the GRES and their sizes are known, any request for them may wait. */
    if (r >= 0 && !ticket->within)
        r = inventory_is_blank(&view->inventory) || why_sizes_are_awaited(view, &ticket->request)
                ? demand_of_request(view->pool, &ticket->request, &demand, &view->error)
                : ticket_demand(view, &ledger, ticket, &demand, &view->error);
    if (r >= 0)
        r = queue_check_room(records, &attempt->waiters, ticket,
                             attempt->request->admitted + count - 1, &view->error);
    if (r >= 0 && !ticket->id)
        r = lease_next_ids(view, records, (int64_t)count, &ticket->id);
    if (r >= 0)
        attempt->waiters.at[attempt->waiters.n++] = waiter_of(ticket);
    return r;
}

static int answer_waiting(struct attempt *attempt)
{
    const struct ticket *ticket = &attempt->request->ticket;
    struct view *view = attempt->view;

    if (!ticket->place && !ticket->refusal)
        return fail(&view->error, ESRCH, "the caller has exited");
    if (ticket->refusal || (attempt->request->immediate && !ticket->awaits_yield)) {
        waiter_remove(&view->store, lease_number(ticket->id));
        return ticket->refusal ? fail(&view->error, ECANCELED, "%s", ticket->refusal)
                               : fail(&view->error, EBUSY, "busy: it would have to wait for %s",
                                      ticket_describe_wait(view->pool, ticket, time(NULL)));
    }
    attempt->request->waiting_as = ticket->id;
    return waiter_add(&view->store, ticket, &view->error);
}

static int begin(struct attempt *attempt)
{
    int r = leases_restore(attempt->view);
    AUTO_FD int lock = r < 0 ? r : granting_begin(attempt->view, &attempt->records);

    r = lock < 0 ? lock
                 : waiters_list(&attempt->view->store, &attempt->waiters, &attempt->view->error);

    return r < 0 ? r : take_fd(&lock);
}

static int apply(struct attempt *attempt)
{
    AUTO_FD int lock = begin(attempt);

    if (lock < 0)
        return lock;
    if (find_lease(attempt))
        return 0;

    int r = find_ticket(attempt) ? 0 : join_queue(attempt);
    attempt->request->ticket.cannot_wait =
        attempt->request->immediate && !attempt->request->awaits_yields;
    if (r >= 0)
        r = queue_advance(attempt->view, &attempt->records, attempt->waiters,
                          &attempt->request->ticket, NULL);
    return r < 0 || find_lease(attempt) ? r : answer_waiting(attempt);
}

/* A command that has just exited should not make the next one fail with -I. */
static bool end_abandoned_leases(struct attempt *attempt)
{
    struct view *view = attempt->view;
    bool any = false;
    pid_t witness;

    EACH_GRANT (grant, &attempt->records)
        if (!KIND(grant)->supervised && lease_is_abandoned(view, grant, &witness))
            any |= grant_end(view, grant, BECAUSE(END_WORK_OVER, "its last process exited")) >= 0;
    return any;
}

int lease_request(struct view *view, struct lease_request *request)
{
    struct attempt attempt = {.view = view, .request = request};

    int r = apply(&attempt);
    if (r != -EBUSY)
        return r;
    struct error busy = view->error;
    if (!end_abandoned_leases(&attempt))
        return fail(&view->error, EBUSY, "%s", busy.text);
    queue_ask_drivers(view, &request->ticket.request);
    return apply(&attempt);
}

int lease_admit(struct view *view, struct lease_request *request)
{
    FATAL_POOL(pool); /* one retry can admit thousands, and each reads the whole queue */
    struct view own = *view;
    struct attempt attempt = {.view = &own, .request = request};

    own.pool = own.store.pool = &pool;
    AUTO_FD int lock = begin(&attempt);
    int r = lock < 0 ? lock : join_queue(&attempt);
    view->error = own.error;
    struct round round;
    /* Its user may be about to leave for the night. */
    if (r >= 0 && !request->admitted && round_open(&own, &attempt.records, &round) >= 0)
        request->warning = turn_foresee(&round, request->ticket, view->pool);
    request->ticket.id = r < 0 ? NULL : pool_strdup(view->pool, request->ticket.id);
    return r;
}
