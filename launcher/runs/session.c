#include "launcher/runs/session.h"

#include <stdlib.h>

#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/state/shared_session.h"
#include "launcher/state/terms.h"

bool user_has_runtime_directory(struct pool *pool, uid_t uid)
{
    return access(pool_printf(pool, "/run/user/%u", uid), F_OK) == 0;
}

const char *session_unit(struct pool *pool, const char *id)
{
    return pool_printf(pool, "gres-session-%s.service", id);
}

void session_start(struct view *view, uid_t uid, const char *id)
{
    struct user_service service = {
        .unit = session_unit(view->pool, id),
        .description = pool_printf(view->pool, "Session of lease %s", id),
        .uid = uid,
        .argv = {or_else(getenv("GRES_PROGRAM"), "gres"), "--keep-session", id},
        .pam_service = "gres-session",
        .stop_usec = USEC_PER_SEC,
    };

    if (systemd_start_service(view, &service) < 0)
        log_problem("lease %s has no session: %s", id, view->error.text);
}

const char *session_share(struct view *view, uid_t uid, const char *id)
{
    const char *shared = NULL;

    /* Under NoGrant=deny, the end of the last lease stops the session, so none can count on it. */
    if (!terms_load(view, uid).needs_grant &&
        shared_session_load(&view->store, uid, &shared) == -ENOENT)
        (void)store_save_row(&view->store, uid, SHARED_SESSION, "", &shared_session_row, &id,
                             &(struct error){0});
    id = or_else(shared, id);
    /* This does nothing if the session is there, and opens it again if it was closed. */
    session_start(view, uid, id);
    return session_unit(view->pool, id);
}
