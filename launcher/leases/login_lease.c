#include "launcher/leases/login_lease.h"

#include "launcher/calendar/calendar.h"

/* The module gives up on a gresd that is silent for 30 s. */
#define YIELD_PATIENCE (22 * USEC_PER_SEC)
#define PAUSE (USEC_PER_SEC / 2)
#define SHORTEST_LEASE 60

static int await_yields(struct view *view, struct lease_request *request, int64_t deadline)
{
    for (;; (void)usleep(PAUSE)) {
        request->awaits_yields = monotonic_usec() < deadline;
        int r = lease_request(view, request);
        if (r < 0 || request->lease.id)
            return r;
        gresd_wake(&view->store);
    }
}

int lease_for_login(struct view *view, struct lease_request *request)
{
    struct ticket *ticket = &request->ticket;
    int64_t deadline = monotonic_usec() + YIELD_PATIENCE, asked = ticket->request.time;

    int r = await_yields(view, request, deadline);
    int64_t gap = ticket->fits_from ? 0 : ticket->fits_until - time(NULL);
    if (r == -EBUSY && gap > SHORTEST_LEASE) {
        ticket->request.time = gap_less_typing(gap);
        r = await_yields(view, request, deadline);
    }
    /* A fault of the driver, a maintenance or a run that is slow to go keeps nobody out. */
    if (r != -EBUSY || (!view_driver_problem(view) && !request->waiting_as &&
                        access(state_path(view, MAINTENANCE_NOTICE), F_OK) < 0))
        return r;
    ticket->request.gres = NULL;
    ticket->request.time = asked;
    return lease_request(view, request);
}
