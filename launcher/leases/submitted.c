#include "launcher/leases/submitted.h"

#include <stdlib.h>

#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/records/terms.h"
#include "launcher/state/runs.h"

#define REPORTING_TIME (5 * USEC_PER_SEC)
#define PAUSE_SECONDS 60

/* While the node boots or shuts down, its file systems and its directory may be missing. */
static bool node_admits_no_work(void)
{
    return access("/run/nologin", F_OK) == 0;
}

const char *submitted_must_wait(const struct view *view, uid_t uid)
{
    struct stat failed;

    if (node_admits_no_work())
        return "the node is starting or shutting down";
    if (stat(store_user_path(&view->store, uid, START_FAILED, ""), &failed) == 0 &&
        llabs(time(NULL) - failed.st_mtime) < PAUSE_SECONDS)
        return "a run could not be started, and is tried again in a minute; see gres history";
    return NULL;
}

static int start(struct view *view, const struct run *run)
{
    const struct ticket *ticket = &run->ticket;
    struct user_service service = {
        .unit = run_unit(view->pool, ticket->id),
        .description = pool_printf(view->pool, "gres submit %s", ticket->id),
        .uid = ticket->uid,
        .argv = {or_else(getenv("GRES_PROGRAM"), "gres"), "--supervise", ticket->id},
        .limits = run->limits,
        .stop_usec = terms_load(view, ticket->uid).grace * USEC_PER_SEC + REPORTING_TIME,
    };

    return systemd_start_service(view, &service);
}

const char *submitted_launch(struct view *view, struct grant *lease)
{
    AUTO_FD int lock = grant_lock(view, lease);
    const char *unit = run_unit(view->pool, lease->id);
    struct run run;

    /* A run that a shutdown overtakes here is still waiting after the boot. */
    if (lock < 0 || lease->state != GRANT_ACTIVE || lease->asker.pid || node_admits_no_work())
        return NULL;
    if (lease->launched)
        return systemd_has_loaded(view, unit)
                   ? NULL
                   : pool_printf(view->pool, "it could not be started; see journalctl -u %s", unit);

    int r = run_load_open(view, lease->id, &run);
    if (r == -ENOENT || r == -EINVAL)
        return "its record is gone or damaged";
    lease->launched = monotonic_usec();
    if (r < 0 || start(view, &run) < 0 || grant_save(view, lease) < 0)
        log_problem("%s", view->error.text);
    return NULL;
}
