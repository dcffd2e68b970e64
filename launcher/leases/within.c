#include "launcher/leases/within.h"

#include <stdlib.h>

#include "launcher/allocate/subset.h"
#include "launcher/fence/granting.h"
#include "launcher/inventory/merge.h"
#include "launcher/leases/driver_bar.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/queue_index.h"
#include "launcher/state/outages.h"
#include "launcher/state/runs.h"
#include "launcher/state/terms.h"
#include "launcher/util/fatal_pool.h"

#define MOST_WEIGHED 32 /* of one reservation's waiting runs, in one pass */

static const struct grant *reservation_of(const struct all_records *records,
                                          const struct ticket *ticket)
{
    const struct grant *found = all_records_find(records, ticket->within);

    return found && found->uid == ticket->uid && KIND(found)->outlasts_reboot &&
                   found->state != GRANT_ENDING
               ? found
               : NULL;
}

static void keep_positions(struct pool *pool, const struct idset *positions, struct grant *grant)
{
    const struct grant whole = *grant;

    grant->gres = NULL;
    grant->n_gres = 0;
    EACH (gres, whole.gres, whole.n_gres)
        if (!positions || idset_has(positions, (int)(gres - whole.gres)))
            *PUSH(pool, grant->gres, grant->n_gres) = *gres;
}

struct grant within_part(struct pool *pool, struct grant reservation, const struct grant *lease)
{
    keep_positions(pool, &lease->part, &reservation);
    reservation.cpus = lease->cpus;
    return reservation;
}

/* Meets the request from the GRES at these positions. */
static int narrow(struct view *view, const struct idset *positions, const struct request *request,
                  struct grant *grant)
{
    keep_positions(view->pool, positions, grant);
    return request_asks(request)
               ? grant_subset(view->pool, &view->inventory, grant, request, &view->error)
               : 0;
}

int within_check(struct view *view, const struct all_records *records, const struct ticket *ticket)
{
    const struct grant *reservation = reservation_of(records, ticket);
    struct calendar calendar;

    if (!reservation && calendar_load(view, &calendar, &view->error) > 0 &&
        calendar_find(&calendar, ticket->within))
        return fail(&view->error, ENOENT, "booking %s has not begun; -j takes it from then on",
                    ticket->within);
    if (!reservation)
        return fail(&view->error, ENOENT, "you have no reservation %s on %s; see gres status",
                    ticket->within, view->node.name);
    if (ticket->request.yields)
        return fail(&view->error, EINVAL, "--yield is for a new lease; leave out -j");
    if (ticket->request.gpu_share)
        return fail(&view->error, EINVAL, "--gpu-mem is for a new lease; leave out -j");
    struct grant part = *reservation;
    return narrow(view, NULL, &ticket->request, &part);
}

/* The runs that wait in one reservation. */
struct own_queue {
    const struct grant *reservation;
    struct idset sound; /* the positions of its GRES that work; a drain bars only new leases */
    const char *fault;  /* of one that does not */
    bool is_blocked;    /* an earlier run waits for its turn */
    int weighed;        /* and still waiting */
};

static void find_faults(const struct view *view, struct own_queue *own)
{
    struct drivers drivers = view_drivers_known(view);

    EACH (held, own->reservation->gres, own->reservation->n_gres) {
        const struct gres *entry = gres_list_find(&view->inventory.gres, held->name, held->index);
        struct outage outage = outage_by_fault(view->pool, &drivers, entry ? entry : held);
        if (outage.kind)
            own->fault = outage_describe(view->pool, held, &outage);
        else
            idset_add(&own->sound, (int)(held - own->reservation->gres));
    }
}

/* Why the run could not start even if it were its turn, or NULL. Later runs then pass it. */
static const char *find_bar(struct view *view, struct all_records *records,
                            const struct own_queue *own, struct ticket ticket, bool *look_again)
{
    struct grant part = *own->reservation;

    if (all_records_of_user(view->pool, records, ticket.uid)->n_grants >= USER_LEASES_LIMIT)
        return pool_printf(view->pool, "you are at the limit of %d leases", USER_LEASES_LIMIT);
    struct ticket for_driver = ticket;
    EACH (gres, part.gres, request_names_gres(&ticket.request) ? 0 : part.n_gres)
        if (gres_is_gpu(gres) || gres_name_is_shared(gres->name))
            for_driver.request.gres = "gpu";
    const char *bar = driver_bar(view, &for_driver, look_again);
    if (bar)
        return bar;
    if (narrow(view, &own->sound, &ticket.request, &part) < 0)
        return or_else(own->fault, pool_strdup(view->pool, view->error.text));
    return request_names_gres(&ticket.request) ? NULL : own->fault;
}

/* Gives the lease what the reservation's other runs leave. A run that names no GRES needs all. */
static bool find_part(struct view *view, const struct all_records *records,
                      const struct own_queue *own, const struct request *request,
                      struct grant *lease)
{
    const struct grant *reservation = own->reservation;
    struct idset free = own->sound, cpus = reservation->cpus;
    struct grant part = *reservation;
    bool is_alone = true;

    EACH_GRANT (other, records) {
        if (!streq(other->within, reservation->id))
            continue;
        is_alone = false;
        free = idset_without(&free, &other->part);
        cpus = idset_without(&cpus, &other->cpus);
    }
    if (request->cpus && idset_count(&cpus) >= request->cpus)
        part.cpus = cpus;
    if (narrow(view, &free, request, &part) < 0)
        return false;
    EACH (gres, part.gres, part.n_gres)
        EACH_ID (position, &free)
            if (gres_same(gres, &reservation->gres[position]))
                idset_add(&lease->part, position);
    lease->cpus = part.cpus;
    lease->memory = 0; /* the reservation has booked it */
    return is_alone || (request_names_gres(request) && part.n_gres);
}

/* A run ends with its reservation at the latest. */
static const char *find_maintenance(const struct round *round, const struct grant *reservation,
                                    const struct grant *lease)
{
    int64_t end = lower_limit(reservation->end, lease->end), at = round->timetable.maintenance.at;

    if (!at || (end && end + terms_load(round->view, lease->uid).grace <= at))
        return round->calendar_problem;
    return misfit_describe(&round->timetable, (struct misfit){0});
}

static int serve(struct round *round, struct own_queue *own, const struct waiter *waiter)
{
    struct view *view = round->view;
    struct all_records *records = round->records;
    struct ticket ticket;

    if (own->weighed == MOST_WEIGHED || !waiter_load(&view->store, waiter, &ticket))
        return 0;
    bool is_first = !own->reservation;
    own->reservation = reservation_of(records, &ticket);
    if (!own->reservation) {
        own->weighed++;
        return 0;
    }
    if (is_first)
        find_faults(view, own);

    struct grant lease = lease_of_ticket(&ticket);
    const char *bar = or_else(find_maintenance(round, own->reservation, &lease),
                              find_bar(view, records, own, ticket, &round->look_again));
    if (!bar && !own->is_blocked && find_part(view, records, own, &ticket.request, &lease))
        return granting_add(view, records, &lease);
    own->is_blocked |= !bar;
    own->weighed++;
    if (!streq(or_else(bar, ""), or_else(ticket.waits_for, ""))) {
        ticket.waits_for = bar;
        (void)ticket_save(&view->store, &ticket, &view->error);
    }
    return 0;
}

static int compare_runs(const void *left, const void *right)
{
    const struct waiter *a = left, *b = right;

    return a->within == b->within ? waiters_compare_own(a, b)
                                  : compare_numbers(a->within, b->within);
}

int within_serve(struct round *round, const struct waiters *aside)
{
    struct waiters runs = {0};
    struct own_queue own = {0};
    int r = 0;

    EACH (waiter, aside->at, aside->n)
        if (!waiter->is_barred)
            *PUSH(round->view->pool, runs.at, runs.n) = *waiter;
    if (!runs.n || node_admits_no_runs()) {
        round->look_again |= runs.n > 0;
        return 0;
    }
    qsort(runs.at, runs.n, sizeof(*runs.at), compare_runs);
    for (size_t i = 0; r >= 0 && i < runs.n; i++) {
        if (i && runs.at[i].within != runs.at[i - 1].within)
            own = (struct own_queue){0};
        r = serve(round, &own, &runs.at[i]);
    }
    return r;
}

int within_grant(struct view *view, const struct grant *lease, struct grant *ret)
{
    struct ticket ticket;

    int r = store_load_grant(&view->store, lease->uid, lease->within, ret, &view->error);
    if (r >= 0 && ret->state == GRANT_ENDING)
        return fail(&view->error, ESTALE, "reservation %s has just ended", ret->id);
    /* A supervisor that repeats its call may find the ticket gone. */
    if (r >= 0 && ticket_load(&view->store, lease->id, &ticket, &view->error) < 0)
        ticket = (struct ticket){0};
    if (r >= 0)
        r = narrow(view, &lease->part, &ticket.request, ret);
    ret->id = pool_printf(view->pool, "%s,%s", lease->id, lease->within);
    ret->cpus = lease->cpus;
    return r;
}
