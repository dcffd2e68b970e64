#include "launcher/runs/service.h"

#include <stdlib.h>

#include "launcher/records/systemd.h"
#include "launcher/records/terms.h"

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

    return systemd_start_service(view, &service);
}
