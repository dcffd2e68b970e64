#include "launcher/leases/queue.h"

#include <syslog.h>

#include "launcher/allocate/allocate.h"
#include "launcher/fence/granting.h"
#include "launcher/holders/share_use.h"
#include "launcher/holders/strays.h"
#include "launcher/leases/driver_bar.h"
#include "launcher/leases/forecast.h"
#include "launcher/leases/holds.h"
#include "launcher/leases/wait_cause.h"
#include "launcher/leases/within.h"
#include "launcher/node/refresh_node.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/records/queue_index.h"
#include "launcher/state/aside.h"
#include "launcher/state/outages.h"
#include "launcher/state/runs.h"
#include "launcher/state/stalls.h"
#include "launcher/state/terms.h"
#include "launcher/state/turns.h"

#define PLACES_TOLD 5 /* further back, a new place alone is not worth waking a waiter for */

/* Once so many of a user's submitted runs are found to wait, the later ones are not weighed. */
#define MOST_BLOCKED_ALIKE 8 /* that ask for the same GRES */
#define MOST_BLOCKED 32

/* A request that has to wait, and with it all of its user's like ones. */
struct blocked {
    struct waiter waiter;
    const char *cause;
    bool lacks_gres; /* so another time, memory or count of CPUs would not help */
};

struct blocked_user {
    uid_t uid;
    struct blocked *at;
    size_t n, n_submitted;
};

/* One walk down the queue. */
struct round {
    struct view *view;
    struct all_records *records;
    struct ledger ledger, empty;
    const struct outage *outages; /* NULL until a request needs them */
    bool scanned;                 /* for strays */
    struct holders strays;
    int64_t *unbooked; /* GPU memory that is in use beyond the shares; NULL until a share asks */
    struct holds holds;
    struct blocked_user *users;
    size_t n_users;
    bool look_again;
    bool lacks_gres; /* the request that was weighed last */
};

static struct blocked_user *blocked_of(struct round *round, uid_t uid)
{
    EACH (user, round->users, round->n_users)
        if (user->uid == uid)
            return user;
    struct blocked_user *added = PUSH(round->view->pool, round->users, round->n_users);
    added->uid = uid;
    return added;
}

int ticket_demand(const struct view *view, const struct ledger *ledger, const struct ticket *ticket,
                  struct demand *ret, struct error *error)
{
    struct pool *pool = view->pool;
    int r = demand_of_request(pool, &ticket->request, ret, error);

    ret->is_advisory = view->policy.everyone.of[SET_GPU_MEMORY].value == GPU_MEMORY_ADVISORY;
    if (r >= 0 && ticket->quota)
        r = wants_parse(pool, ticket->quota, &ret->quota, error);
    return r < 0 ? r : demand_check(pool, ledger, ret, error);
}

/* The search reads many processes, so it waits for the first request that needs it. */
static void find_strays(struct round *round, const struct demand *demand)
{
    struct view *view = round->view;

    if (round->scanned || !demand_wants_a_device(&view->inventory.gres, demand))
        return;
    round->strays = strays_find(view, round->records, &view->drivers);
    round->scanned = true;
}

/* A share is a promise, so it is made only of memory that is really free. */
static void find_unbooked(struct round *round, const struct demand *demand)
{
    const struct gres_list *list = &round->view->inventory.gres;

    if (round->unbooked || !demand->gpu_share)
        return;
    struct node_accounts all = shares_measure(round->view, round->records);
    round->unbooked = pool_alloc(round->view->pool, list->n, sizeof(*round->unbooked));
    EACH (accounts, all.at, all.n) {
        ptrdiff_t i = accounts->gpu - list->at;
        round->unbooked[i] = accounts_unbooked(accounts);
        round->ledger.room[i] -= round->unbooked[i];
        /* What a lease has too much goes with that lease. */
        round->empty.room[i] -= accounts_foreign(accounts);
    }
}

/* The ledger as this user sees it: what another user's process uses, or may use, is closed. */
static struct ledger ledger_for(const struct round *round, const struct ledger *base, uid_t uid)
{
    const struct gres_list *list = &base->inventory->gres;
    struct ledger ledger = ledger_copy(round->view->pool, base);

    for (size_t i = 0; i < list->n; i++)
        ledger.closed[i] |= round->strays.cut_off && list->at[i].files.n;
    ledger_close_strays(&ledger, &round->strays, uid);
    return ledger;
}

static int book(struct round *round, const struct ticket *ticket,
                const struct allocation *allocation, const char *passed)
{
    struct view *view = round->view;
    struct grant lease = lease_of_ticket(ticket);

    lease.passed = passed;
    lease.out_of_turn = blocked_of(round, ticket->uid)->n;
    allocation_fill(view->pool, &view->inventory, allocation, &lease);
    lease_settle_shares(&lease, view_keeps_shares(view));
    int r = granting_add(view, round->records, &lease);
    if (r >= 0)
        ledger_book(&round->ledger, &lease);
    return r;
}

static bool waits_for_own_user(struct round *round, const struct holdings *own,
                               const struct demand *demand)
{
    struct ledger ledger = ledger_copy(round->view->pool, &round->empty);
    struct allocation unused;

    /* Else the user's later, short requests could keep it in this state for ever. */
    EACH (grant, own->grants, own->n_grants)
        if (!grant->out_of_turn)
            ledger_book(&ledger, grant);
    return own->n_grants &&
           allocate(round->view->pool, &ledger, demand, &unused) != SHORT_OF_NOTHING;
}

/* One request's turn. */
struct turn {
    struct ticket *ticket;
    const struct holdings *own;
    struct demand whole, demand; /* with all of the user's quota, and with what is left of it */
    int64_t over_by;             /* if its lease began now; INT64_MAX without a limit */
};

static void add_hold(struct round *round, const struct turn *turn, enum shortage shortage,
                     int64_t not_before)
{
    const struct ticket *ticket = turn->ticket;
    bool for_own =
        shortage == SHORT_OF_QUOTA || waits_for_own_user(round, turn->own, &turn->demand);

    struct ledger kept = ledger_new(round->view->pool, &round->view->inventory);

    kept.lasting = round->ledger.lasting;
    holds_add(round->view->pool, &round->holds,
              (struct hold){ticket->id, ticket->user, ticket->uid, for_own, turn->demand, shortage,
                            not_before, kept});
}

static void wait_for_leases(struct round *round, const struct turn *turn, enum shortage shortage)
{
    struct view *view = round->view;
    struct ticket *ticket = turn->ticket;
    struct ledger empty = ledger_for(round, &round->empty, ticket->uid);
    struct forecast forecast =
        forecast_make(view->pool, &empty, round->records, ticket->uid, &turn->whole, time(NULL));

    ticket->waits_for = wait_cause(
        view->pool,
        &(struct obstacles){&view->inventory, round->records, &round->strays, round->unbooked},
        ticket, &turn->demand, shortage);
    round->look_again |= !holders_none(&round->strays);
    EACH (bytes, round->unbooked, round->unbooked ? view->inventory.gres.n : 0)
        round->look_again |= *bytes > 0;
    round->lacks_gres = shortage == SHORT_OF_GRES || shortage == SHORT_OF_QUOTA;
    /* Such a request may wait for days, so it keeps nothing from later ones. */
    if (forecast.endless)
        return;

    holds_await(&round->holds, ticket->uid, &empty);
    if (forecast.is_sure &&
        allocate(view->pool, &empty, &turn->whole, &(struct allocation){0}) == SHORT_OF_NOTHING)
        ticket->estimate = forecast.not_before;
    add_hold(round, turn, shortage, forecast.not_before);
}

/* Returns 1 if it got its lease. */
static int book_or_wait(struct round *round, const struct turn *turn)
{
    struct pool *pool = round->view->pool;
    struct ticket *ticket = turn->ticket;
    struct ledger ledger = ledger_for(round, &round->ledger, ticket->uid);
    struct bid bid = {.uid = ticket->uid, .demand = &turn->demand, .over_by = turn->over_by};

    enum shortage shortage = allocate(pool, &ledger, &turn->demand, &bid.allocation);
    if (shortage != SHORT_OF_NOTHING) {
        wait_for_leases(round, turn, shortage);
        return 0;
    }
    const struct hold *hold = holds_weigh(pool, &round->holds, ledger, &bid);
    if (hold) {
        ticket->waits_for =
            pool_printf(pool, "%s, which is kept for the earlier request %s of %s",
                        request_describe(pool, &ticket->request), hold->id, hold->user);
        add_hold(round, turn, bid.shortage, hold->not_before);
        return 0;
    }
    int r = book(round, ticket, &bid.allocation, bid.passed);
    return r < 0 ? r : 1;
}

/* Why the request cannot be weighed at all now, or NULL. It then keeps nothing from others. */
static const char *find_bar(struct round *round, struct turn *turn)
{
    struct view *view = round->view;
    struct ticket *ticket = turn->ticket, unlimited = *ticket;
    struct error never;

    const char *for_driver = driver_bar(view, ticket, &round->look_again);
    if (for_driver)
        return for_driver;
    unlimited.quota = NULL;
    /* The inventory can shrink. A submitted run has nobody to tell, so it waits for the GRES. */
    if (ticket_demand(view, &round->empty, &unlimited, &turn->whole, &never) < 0) {
        ticket->refusal = KIND(ticket)->supervised ? NULL : pool_strdup(view->pool, never.text);
        return pool_strdup(view->pool, never.text);
    }
    if (ticket->quota && ticket_demand(view, &round->empty, ticket, &turn->whole, &never) < 0)
        return pool_strdup(view->pool, never.text);
    if (turn->own->n_grants >= USER_LEASES_LIMIT)
        return pool_printf(view->pool, "you are at the limit of %d leases", USER_LEASES_LIMIT);
    if (KIND(ticket)->supervised && node_admits_no_runs()) {
        round->look_again = true;
        return "the node is starting or shutting down";
    }
    if (!round->outages) {
        round->outages = outages_find(view);
        ledger_close_outages(&round->ledger, round->outages);
        ledger_close_outages(&round->empty, round->outages);
    }
    const char *outage = outages_prevent(view->pool, &round->ledger, round->outages, &turn->whole);
    round->lacks_gres = outage;
    return outage;
}

/* The policy can change while a request waits. */
static void apply_terms(struct ticket *ticket, const struct terms *terms)
{
    struct request *request = &ticket->request;

    if (!terms->user || KIND(ticket)->has_login_terms)
        return;
    ticket->quota = terms->quota;
    if (!terms->has_times)
        return;
    ticket->max_time = terms->max_time;
    ticket->idle_time = terms->idle_time;
    ticket->idle_load = terms->idle_load;
    if (!ticket->extended_by_root)
        request->time = lower_limit(request->time, terms->max_time);
    if (request->signal_lead >= request->time)
        request->signal_lead = request->time / 2;
}

/* Returns 1 if it got its lease; otherwise the ticket says why not. */
static int serve(struct round *round, struct ticket *ticket)
{
    struct view *view = round->view;
    struct terms terms = terms_load(view, ticket->uid);

    apply_terms(ticket, &terms);
    struct turn turn = {.ticket = ticket,
                        .own = all_records_of_user(view->pool, round->records, ticket->uid),
                        .over_by = ticket->request.time
                                       ? time(NULL) + ticket->request.time + terms.grace
                                       : INT64_MAX};

    ticket->estimate = 0;
    round->lacks_gres = false;
    const char *bar = find_bar(round, &turn);
    if (bar) {
        ticket->waits_for = pool_printf(view->pool, "%s, as %s",
                                        request_describe(view->pool, &ticket->request), bar);
        return 0;
    }
    turn.demand = turn.whole;
    EACH (grant, turn.own->grants, turn.own->n_grants)
        turn.demand = demand_after(view->pool, &view->inventory.gres, turn.demand, grant);
    find_strays(round, &turn.demand);
    find_unbooked(round, &turn.demand);
    return book_or_wait(round, &turn);
}

static bool is_news(const struct ticket *a, const struct ticket *b)
{
    return !streq(a->waits_for, b->waits_for) || !a->refusal != !b->refusal ||
           a->estimate != b->estimate ||
           (a->place != b->place && b->asker.pid && b->place <= PLACES_TOLD);
}

void queue_ask_drivers(struct view *view, const struct request *coming)
{
    if ((coming && may_want_a_gpu(view, coming)) || !queue_is_empty(&view->store))
        view_ask_drivers(view, 0, DRIVER_PATIENCE);
}

void queue_drop(struct view *view, const struct waiter *waiter)
{
    const char *id = lease_id(view->pool, waiter->number);
    struct ticket ticket;

    if (ticket_load(&view->store, id, &ticket, &view->error) >= 0 && !ticket.refusal)
        (void)journal_event(view->pool,
                            &(struct event){"dequeue", LOG_INFO, ticket.uid, ticket.user,
                                            .reason = "its command has exited"},
                            "request %s of %s has left the queue: its command has exited", id,
                            ticket.user);
    waiter_remove(&view->store, waiter->number);
}

/* The earlier request behind which this one waits without being weighed, or NULL. */
static const struct blocked *find_blocked(struct round *round, const struct waiter *waiter)
{
    const struct blocked_user *user = blocked_of(round, waiter->uid);
    bool is_submitted = !waiter->asker.pid;
    int alike = 0;

    EACH (blocked, user->at, user->n)
        if (waiters_are_alike(&blocked->waiter, waiter, true) ||
            (is_submitted && waiters_are_alike(&blocked->waiter, waiter, false) &&
             (blocked->lacks_gres || ++alike == MOST_BLOCKED_ALIKE)))
            return blocked;
    return is_submitted && user->n_submitted == MOST_BLOCKED ? user->at : NULL;
}

/* Returns 1 if it has left the queue. */
static int take_turn(struct round *round, const struct waiter *waiter, struct ticket *ticket)
{
    struct view *view = round->view;
    struct process asker = {0};

    /* A crash between writing the lease and removing the ticket leaves both. */
    int done = all_records_find(round->records, ticket->id) != NULL;
    if (!done && ticket->asker.pid && !process_alive(ticket->asker)) {
        queue_drop(view, waiter);
        return 1;
    }
    /* It could not take its lease up. It asks again when it is continued. */
    if (!done && ticket->asker.pid && process_read(ticket->asker.pid, &asker) && asker.stopped) {
        ticket->waits_for = "its command, which is stopped";
        ticket->estimate = 0;
    } else if (!done && !ticket->refusal) {
        done = serve(round, ticket);
    }
    if (done > 0 && !KIND(ticket)->supervised)
        waiter_remove(&view->store, waiter->number);
    if (!done && !asker.stopped && !ticket->refusal) {
        struct blocked_user *user = blocked_of(round, waiter->uid);
        *PUSH(view->pool, user->at, user->n) =
            (struct blocked){*waiter, ticket->waits_for, round->lacks_gres};
        user->n_submitted += !waiter->asker.pid;
    }
    return done;
}

/* Leaves out the submitted runs that are stalled, or have a lease and are about to start. */
static void drop_idle_waiters(struct view *view, const struct all_records *records,
                              struct waiters *waiters)
{
    struct stalls stalls = stalls_list(&view->store);
    size_t kept = 0;

    EACH_GRANT (grant, records) {
        struct waiter *waiter =
            KIND(grant)->supervised ? waiters_find(waiters, lease_number(grant->id)) : NULL;
        if (waiter)
            waiter->asker.pid = -1;
    }
    EACH (waiter, waiters->at, waiters->n)
        if (waiter->asker.pid >= 0 && !(stalls.n && stalls_find(&stalls, waiter)))
            waiters->at[kept++] = *waiter;
    waiters->n = kept;
}

static void give_slot(struct view *view, struct waiter *waiter, int64_t slot, struct ticket *own)
{
    const char *id = lease_id(view->pool, waiter->number);
    struct ticket ticket;

    waiter->slot = slot;
    if (own && streq(own->id, id)) {
        own->slot = slot;
    } else if (ticket_load(&view->store, id, &ticket, &view->error) >= 0) {
        ticket.slot = slot;
        (void)waiter_add(&view->store, &ticket, &view->error);
    }
}

/* Else one old request could lend its slot again and again, and its user would never yield. */
static void use_up_slot(struct view *view, const struct waiters *waiters, struct waiter *started,
                        int64_t slot, struct ticket *own)
{
    EACH (lender, waiters->at, started->slot == slot ? 0 : waiters->n) {
        if (lender->slot != slot)
            continue;
        give_slot(view, lender, started->slot, own);
        give_slot(view, started, slot, own);
        return;
    }
}

int queue_advance(struct view *view, struct all_records *records, struct waiters waiters,
                  struct ticket *own, bool *ret_look_again)
{
    struct round round = {.view = view,
                          .records = records,
                          .ledger = ledger_of_records(view, records),
                          .empty = ledger_new(view->pool, &view->inventory)};
    int64_t own_number = own ? lease_number(own->id) : 0;
    struct ticket before, ticket;
    int place = 1;

    struct ledger lasting = ledger_new(view->pool, &view->inventory);
    EACH_GRANT (grant, records)
        if (lease_is_endless(grant) && grant_shares_a_gpu(grant))
            ledger_book(&lasting, grant);
    round.empty.kept = round.ledger.kept;
    round.empty.lasting = round.ledger.lasting = &lasting;
    drop_idle_waiters(view, records, &waiters);
    struct waiters aside = waiters_set_aside(view->pool, records, &waiters);
    int served = within_serve(view, records, &aside, &round.look_again);
    if (served < 0)
        return served;
    const int64_t *turns = turns_order(view, records, &waiters);
    EACH (waiter, waiters.at, waiters.n) {
        const struct blocked *like = find_blocked(&round, waiter);
        bool is_own = own && waiter->number == own_number;
        if (like && is_own) {
            own->place = place;
            own->waits_for = like->cause;
        }
        place += like != NULL;
        if (like)
            continue;
        if (!is_own && !waiter_load(&view->store, waiter, &before))
            continue;

        ticket = is_own ? *own : before;
        struct request asked = ticket.request;
        int done = take_turn(&round, waiter, &ticket);
        if (done < 0)
            return done;
        ticket.request = asked; /* a lowered MaxTime= may be raised again */
        ticket.place = done || ticket.refusal ? 0 : place++;
        if (is_own)
            *own = ticket;
        else if (!done && is_news(&before, &ticket))
            (void)ticket_save(&view->store, &ticket, &view->error);
        if (done && all_records_find(records, ticket.id))
            use_up_slot(view, &waiters, waiter, turns[waiter - waiters.at], own);
    }
    if (ret_look_again)
        *ret_look_again = round.look_again;
    return node_refresh_shared_cores(view, records);
}
