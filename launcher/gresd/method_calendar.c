/* The Book method, and Drain and Resume for the whole node. */
#include "launcher/gresd/methods.h"
#include "launcher/leases/bookings.h"
#include "launcher/leases/maintenance.h"
#include "launcher/records/log.h"
#include "launcher/util/moment.h"

int method_book(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    struct lease_request request = {0};

    if (call->begin <= 0 || call->begin >= YEAR_10000)
        return fail(&exchange->view->error, ERANGE, "the booking's begin is out of range");
    call->kind = GRANT_RESERVATION;
    exchange->booked_for = max_of(call->begin, time(NULL));
    int r = exchange_draft(exchange, "the scheduler's own reservations", &request);
    if (r >= 0)
        r = booking_make(exchange->view, &request, call->begin, exchange->caller->uid == 0);
    exchange->reply.id = request.ticket.id;
    return r;
}

int exchange_set_maintenance(struct exchange *exchange, bool begins)
{
    struct view *view = exchange->view;
    const struct call *call = &exchange->call;
    struct maintenance maintenance = {0};
    struct strv concerned = {0};

    if (begins && !has_leases(view->node.source))
        return fail(&view->error, EPERM, "%s starts the jobs of %s, so drain the node there",
                    scheduler_info(view->node.source)->title, view->node.name);
    if (begins && (!call->request.note || call->begin >= YEAR_10000))
        return fail(&view->error, EINVAL,
                    "a drain needs a reason, and a time before the year 10000");
    if (begins)
        maintenance = (struct maintenance){max_of(call->begin, time(NULL)), call->request.note};
    int r = maintenance_set(view, maintenance, &concerned);
    if (r < 0)
        return r;
    exchange->reply.notice =
        begins ? maintenance_describe(view->pool, &maintenance) : "the maintenance is over";
    log_problem("%s", exchange->reply.notice);
    exchange->reply.problems = concerned;
    return 0;
}
