#include "launcher/runs/service.h"

#include <stdlib.h>

#include "launcher/records/systemd.h"
#include "launcher/records/terms.h"
#include "launcher/runs/session.h"

#define REPORTING_TIME (5 * USEC_PER_SEC)

int run_service_start(struct view *view, const struct run *run, const char *unit)
{
    const struct ticket *ticket = &run->ticket;
    struct user_service service = {
        .unit = unit,
        .description = pool_printf(view->pool, "gres submit %s", ticket->id),
        .uid = ticket->uid,
        .argv = {or_else(getenv("GRES_PROGRAM"), "gres"), "--supervise", ticket->id},
        .limits = run->limits,
        .stop_usec = terms_load(view, ticket->uid).grace * USEC_PER_SEC + REPORTING_TIME,
    };

    /* A trial has no lease for a session to last for. */
    if (strv_has(&run->limits, WITH_SESSION) && streq(unit, run_unit(view->pool, ticket->id))) {
        session_start(view, ticket->uid, ticket->id);
        service.after = session_unit(view->pool, ticket->id);
    }
    return systemd_start_service(view, &service);
}
