#include "launcher/leases/turn.h"

#include "launcher/allocate/allocate.h"
#include "launcher/leases/driver_bar.h"
#include "launcher/leases/forecast.h"
#include "launcher/leases/give_way.h"
#include "launcher/records/grant_records.h"
#include "launcher/state/runs.h"
#include "launcher/state/terms.h"

#define SHORTEST_YIELDING_RUN 60  /* seconds; a shorter gap is not worth a start */
#define LEASES_NOT_FOR_YIELDING 8 /* of a user's limit */
#define LEAD_FOR_LOGIN 5          /* seconds; sshd does not wait long */

struct turn {
    struct walk *walk;
    struct round *round;
    struct ticket *ticket;
    const struct holdings *own;
    struct demand whole, demand; /* with all of the user's quota, and with what is left of it */
    int64_t grace;
    int64_t delay; /* the seconds until it could begin */

    /* What could_begin() found last */
    enum shortage shortage;
    const struct hold *hold;
    struct bid bid;
    struct newcomer newcomer;
    struct fit fit;
};

int ticket_demand(const struct view *view, const struct ledger *ledger, const struct ticket *ticket,
                  struct demand *ret, struct error *error)
{
    struct pool *pool = view->pool;
    int r = demand_of_request(pool, &ticket->request, ret, error);

    ret->is_advisory = view->policy.everyone.of[SET_GPU_MEMORY].value == GPU_MEMORY_ADVISORY;
    if (r >= 0 && ticket->quota && !ticket->request.yields)
        r = wants_parse(pool, ticket->quota, &ret->quota, error);
    return r < 0 ? r : demand_check(pool, ledger, ret, error);
}

static bool waits_for_own_user(struct round *round, const struct holdings *own,
                               const struct demand *demand)
{
    struct ledger ledger = ledger_copy(round->view->pool, &round->empty);
    struct allocation unused;

    /* Else the user's later, short requests could keep it in this state for ever. */
    EACH (grant, own->grants, own->n_grants)
        if (!grant->out_of_turn && !grant->yields)
            ledger_book(&ledger, grant);
    return own->n_grants &&
           allocate(round->view->pool, &ledger, demand, &unused) != SHORT_OF_NOTHING;
}

/* When it would be gone if it began then. */
static int64_t over_by(const struct turn *turn, int64_t begin)
{
    const struct request *request = &turn->ticket->request;
    int64_t time = request->time;

    if (request->yields)
        time = lower_limit(time, yield_lead(request->signal, request->signal_lead) +
                                     SHORTEST_YIELDING_RUN);
    return time ? begin + time + turn->grace : NEVER;
}

static struct newcomer newcomer_at(const struct turn *turn, int64_t begin,
                                   const struct ledger *ledger, const struct demand *demand)
{
    const struct request *request = &turn->ticket->request;

    return (struct newcomer){{.uid = turn->ticket->uid,
                              .memory = request->memory,
                              .until = over_by(turn, begin),
                              .is_free_of_quota = request->yields},
                             ledger,
                             demand,
                             .yields = request->yields,
                             .is_harmless = !request_asks(request)};
}

static bool could_begin(void *data, const struct ledger *base)
{
    struct turn *turn = data;
    struct round *round = turn->round;
    struct pool *pool = round->view->pool;
    struct ledger ledger = round_ledger_for(round, base, turn->ticket->uid);
    int64_t begin = round->timetable.now + turn->delay;

    turn->hold = NULL;
    turn->bid = (struct bid){turn->ticket->uid, &turn->demand, .over_by = over_by(turn, begin)};
    turn->shortage = allocate(pool, &ledger, &turn->demand, &turn->bid.allocation);
    if (turn->shortage != SHORT_OF_NOTHING)
        return false;
    turn->hold = holds_weigh(pool, &turn->walk->holds, ledger, &turn->bid);
    if (turn->hold)
        return false;
    turn->newcomer = newcomer_at(turn, begin, &turn->bid.ledger, &turn->demand);
    turn->fit = timetable_fit(&round->timetable, &turn->newcomer, &turn->bid.allocation);
    return turn->fit.fits;
}

/* Returns the cause, and notes in the ticket up to when it could last. */
static const char *note_misfit(const struct turn *turn, const struct timetable *timetable,
                               const struct newcomer *newcomer, const struct allocation *choice,
                               struct misfit misfit)
{
    struct ticket *ticket = turn->ticket;

    if (newcomer->yields)
        return misfit.booking ? "a booking begins too soon" : misfit_describe(timetable, misfit);
    int64_t until = timetable_fits_until(timetable, *newcomer, choice, misfit);
    ticket->fits_until = until ? until - turn->grace - turn->delay : 0;
    ticket->fits_from = timetable->now > turn->round->timetable.now ? timetable->now : 0;
    return misfit_describe(timetable, misfit);
}

/* What of the calendar would be in its way once the leases that end by `time` have, or NULL. */
static const char *find_later_misfit(const struct turn *turn, int64_t time)
{
    const struct round *round = turn->round;
    struct pool *pool = round->view->pool;
    struct allocation choice;

    if (!round->timetable.n_seatings && !round->timetable.maintenance.at)
        return NULL;
    struct timetable later = timetable_copy(pool, &round->timetable);
    struct ledger ledger = round_ledger_for(round, &round->empty, turn->ticket->uid);
    later.now = max_of(time, later.now);
    later.n_leases = 0;
    EACH (claim, round->timetable.leases, time ? round->timetable.n_leases : 0) {
        const struct grant *lease = claim->lease;
        if (!lease || !lease_stands_at(lease, time, /* commands_end = */ true))
            continue;
        later.leases[later.n_leases++] = *claim;
        ledger_add_claim(&ledger, claim);
    }
    struct newcomer newcomer = newcomer_at(turn, later.now + turn->delay, &ledger, &turn->whole);
    bool has_room = allocate(pool, &ledger, &turn->whole, &choice) == SHORT_OF_NOTHING;
    struct fit fit = timetable_fit(&later, &newcomer, has_room ? &choice : NULL);
    return fit.fits ? NULL
                    : note_misfit(turn, &later, &newcomer, has_room ? &choice : NULL, fit.misfit);
}

/* A request that the calendar would stop anyway keeps nothing from others. */
static bool is_stopped_later(const struct turn *turn, int64_t time)
{
    struct ticket *ticket = turn->ticket;
    const char *misfit = find_later_misfit(turn, time);

    if (misfit)
        ticket->waits_for =
            pool_printf(turn->round->view->pool, "%s, and %s", ticket->waits_for, misfit);
    return misfit;
}

static void add_hold(const struct turn *turn, enum shortage shortage, int64_t not_before)
{
    const struct ticket *ticket = turn->ticket;
    struct round *round = turn->round;
    bool for_own =
        shortage == SHORT_OF_QUOTA || waits_for_own_user(round, turn->own, &turn->demand);

    struct ledger kept = ledger_new(round->view->pool, &round->view->inventory);

    kept.lasting = round->ledger.lasting;
    holds_add(round->view->pool, &turn->walk->holds,
              (struct hold){ticket->id, ticket->user, ticket->uid, for_own, turn->demand, shortage,
                            not_before, kept});
}

static enum turn_outcome wait_for_leases(const struct turn *turn)
{
    struct round *round = turn->round;
    struct view *view = round->view;
    struct ticket *ticket = turn->ticket;
    enum turn_outcome outcome = turn->shortage == SHORT_OF_GRES || turn->shortage == SHORT_OF_QUOTA
                                    ? TURN_LACKS_GRES
                                    : TURN_WAITS;

    ticket->waits_for = round_wait_cause(round, ticket, &turn->demand, turn->shortage);
    round->look_again |= !holders_none(&round->strays);
    EACH (bytes, round->unbooked, round->unbooked ? view->inventory.gres.n : 0)
        round->look_again |= *bytes > 0;
    if (ticket->request.yields)
        return outcome;

    struct ledger empty = round_ledger_for(round, &round->empty, ticket->uid);
    struct forecast forecast = forecast_make(view->pool, &empty, round->records, ticket->uid,
                                             &turn->whole, round->timetable.now);
    /* A shorter run of its user's may yet fit, and then has to hold its GRES back. */
    if (is_stopped_later(turn, forecast.not_before))
        return TURN_WAITS;
    /* Such a request may wait for days, so it keeps nothing from later ones. */
    if (forecast.endless)
        return outcome;

    holds_await(&turn->walk->holds, ticket->uid, &empty);
    if (forecast.is_sure &&
        allocate(view->pool, &empty, &turn->whole, &(struct allocation){0}) == SHORT_OF_NOTHING)
        ticket->estimate = forecast.not_before;
    add_hold(turn, turn->shortage, forecast.not_before);
    return outcome;
}

/* After could_begin() has said no. */
static enum turn_outcome wait_on(const struct turn *turn)
{
    struct pool *pool = turn->round->view->pool;
    struct ticket *ticket = turn->ticket;
    const char *asked = request_describe(pool, &ticket->request);
    const struct hold *hold = turn->hold;

    if (turn->shortage != SHORT_OF_NOTHING)
        return wait_for_leases(turn);
    if (!hold) {
        ticket->waits_for = pool_printf(pool, "%s, as %s", asked,
                                        note_misfit(turn, &turn->round->timetable, &turn->newcomer,
                                                    &turn->bid.allocation, turn->fit.misfit));
        return TURN_WAITS;
    }
    ticket->waits_for = pool_printf(pool, "%s, which is kept for the earlier request %s of %s",
                                    asked, hold->id, hold->user);
    if (!is_stopped_later(turn, hold->not_before))
        add_hold(turn, turn->bid.shortage, hold->not_before);
    return TURN_WAITS;
}

static int grant(struct turn *turn, bool out_of_turn)
{
    struct grant lease = lease_of_ticket(turn->ticket);
    int64_t until = turn->newcomer.claim.until;

    lease.passed = turn->bid.passed;
    lease.out_of_turn = out_of_turn;
    lease.promised = until == NEVER || lease.yields ? 0 : until;
    int r = round_adopt(turn->round, &turn->fit.plan);
    if (r >= 0)
        r = round_grant(turn->round, &lease, &turn->fit.allocation);
    return r < 0 ? r : TURN_GRANTED;
}

/* What it will get is set aside, so that nothing later in the walk takes that. */
static int have_runs_give_way(struct turn *turn)
{
    struct round *round = turn->round;
    struct pool *pool = round->view->pool;
    struct ticket *ticket = turn->ticket;

    ticket->waits_for = pool_printf(pool, "%s, until runs that yield have given way",
                                    request_describe(pool, &ticket->request));
    if (ticket->cannot_wait)
        return TURN_WAITS;

    struct yielders going = yielders_choose(
        pool, &round->firm, yielders_staying(pool, round->records), could_begin, turn);
    EACH (lease, going.at, going.n) {
        int64_t lead = yield_lead(lease->signal, lease->signal_lead);
        yielder_tell(round, lease,
                     KIND(ticket)->has_login_terms ? min_of(lead, LEAD_FOR_LOGIN) : lead,
                     pool_printf(pool, "request %s", ticket->id));
    }
    struct grant *awaited = PUSH(pool, turn->walk->awaited, turn->walk->n_awaited);
    *awaited = lease_of_ticket(ticket);
    allocation_fill(pool, &round->view->inventory, &turn->fit.allocation, awaited);
    round_set_aside(round, awaited);
    int r = round_adopt(round, &turn->fit.plan);
    return r < 0 ? r : TURN_AWAITS_YIELD;
}

/* Why the request cannot be weighed at all now, or NULL. It then keeps nothing from others. */
static const char *find_bar(struct turn *turn, enum turn_outcome *outcome)
{
    struct round *round = turn->round;
    struct view *view = round->view;
    struct ticket *ticket = turn->ticket, unlimited = *ticket;
    int most = USER_LEASES_LIMIT - (ticket->request.yields ? LEASES_NOT_FOR_YIELDING : 0);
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
    if (turn->own->n_grants >= (size_t)most)
        return pool_printf(view->pool, "you are at the limit of %d leases", most);
    if (KIND(ticket)->supervised && node_admits_no_runs()) {
        round->look_again = true;
        return "the node is starting or shutting down";
    }
    if (round->calendar_problem && request_asks(&ticket->request))
        return round->calendar_problem;
    round_find_outages(round);
    const char *outage = outages_prevent(view->pool, &round->ledger, round->outages, &turn->whole);
    *outcome = outage ? TURN_LACKS_GRES : TURN_WAITS;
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
    if (request->time && request->signal_lead >= request->time)
        request->signal_lead = request->time / 2;
}

static void spend_quota(struct turn *turn, const struct grant *leases, size_t count)
{
    struct view *view = turn->round->view;

    EACH (lease, leases, count)
        if (lease->uid == turn->ticket->uid)
            turn->demand = demand_after(view->pool, &view->inventory.gres, turn->demand, lease);
}

int turn_take(struct walk *walk, struct ticket *ticket, bool out_of_turn)
{
    struct round *round = &walk->round;
    struct view *view = round->view;
    struct terms terms = terms_load(view, ticket->uid);
    enum turn_outcome outcome = TURN_WAITS;
    struct turn turn = {walk, round, ticket,
                        all_records_of_user(view->pool, round->records, ticket->uid),
                        .grace = terms.grace};

    apply_terms(ticket, &terms);
    ticket->estimate = ticket->fits_from = ticket->fits_until = 0;
    const char *bar = find_bar(&turn, &outcome);
    if (bar) {
        ticket->waits_for = pool_printf(view->pool, "%s, as %s",
                                        request_describe(view->pool, &ticket->request), bar);
        return outcome;
    }
    turn.demand = turn.whole;
    spend_quota(&turn, turn.own->grants, turn.own->n_grants);
    spend_quota(&turn, walk->awaited, walk->n_awaited);
    round_survey(round, &turn.demand);
    if (could_begin(&turn, &round->ledger))
        return grant(&turn, out_of_turn);

    turn.delay = ticket->request.yields ? 0 : yielders_longest_departure(round);
    return turn.delay && could_begin(&turn, &round->firm) ? have_runs_give_way(&turn)
                                                          : (int)wait_on(&turn);
}

const char *turn_foresee(struct round *round, struct ticket ticket, struct pool *pool)
{
    struct view *view = round->view;
    struct turn turn = {
        .round = round, .ticket = &ticket, .grace = terms_load(view, ticket.uid).grace};

    if (ticket.within || ticket.request.yields ||
        ticket_demand(view, &round->empty, &ticket, &turn.whole, &(struct error){0}) < 0)
        return NULL;
    ticket.waits_for = find_later_misfit(&turn, round->timetable.now);
    return ticket.waits_for ? pool_strdup(pool, ticket_describe_wait(pool, &ticket, time(NULL)))
                            : NULL;
}
