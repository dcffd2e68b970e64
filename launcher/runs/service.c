#include "launcher/runs/service.h"

#include <stdlib.h>

#include "launcher/fence/fence.h"
#include "launcher/records/systemd.h"
#include "launcher/runs/inherit.h"
#include "launcher/runs/session.h"
#include "launcher/state/terms.h"

#define REPORTING_TIME (5 * USEC_PER_SEC)
/* It keeps its command's deadline itself, and may first wait for gresd and its directory. */
#define LONGEST_NOTIFIER (3 * USEC_PER_SEC * NOTICE_SECONDS)

int run_service_start(struct view *view, const struct run *run, enum run_service kind)
{
    const struct ticket *ticket = &run->ticket;
    struct user_service service = {
        .unit = (kind == RUN_TRIAL ? run_trial_unit : run_unit)(view->pool, ticket->id),
        .description = pool_printf(view->pool, "gres submit %s", ticket->id),
        .uid = ticket->uid,
        .argv = {or_else(getenv("GRES_PROGRAM"), "gres"), "--supervise", ticket->id},
        .limits = run->limits,
        .stop_usec = terms_load(view, ticket->uid).grace * USEC_PER_SEC + REPORTING_TIME,
    };

    if (kind == RUN_NOTIFIER) {
        service.unit = run_notice_unit(view->pool, ticket->uid, ticket->id);
        service.argv[1] = "--notify";
        service.stop_usec = USEC_PER_SEC;
        service.errand_usec = LONGEST_NOTIFIER;
    }
    /* The others have no lease for a session to last for. */
    if (kind == RUN_SUPERVISOR && strv_has(&run->limits, WITH_SESSION))
        service.after = session_share(view, ticket->uid, ticket->id);
    return systemd_start_service(view, &service);
}

int run_service_start_unleased(struct view *view, struct run *run, enum run_service kind)
{
    int r = inherit_drop_lost_groups(view, run);

    if (r >= 0)
        r = fence_sync(view, run->ticket.uid, FENCE_NEEDED);
    return r < 0 ? r : run_service_start(view, run, kind);
}
