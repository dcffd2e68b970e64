#include "launcher/runs/session.h"

#include <stdlib.h>

#include "launcher/records/log.h"
#include "launcher/records/systemd.h"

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
