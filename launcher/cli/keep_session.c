/* gres --keep-session ID: the process of the logind session that a lease has. */
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "launcher/cli/cli.h"
#include "launcher/state/shared_session.h"
#include "launcher/util/fatal_pool.h"

static bool is_needed(const char *id)
{
    FATAL_POOL(pool);
    struct store store = {&pool, STATE_DIRECTORY};
    const char *shared = NULL;

    if (access(store_user_path(&store, getuid(), "grant.", id), F_OK) == 0 || !is_absent(-errno))
        return true;
    int r = shared_session_load(&store, getuid(), &shared);
    return r < 0 ? !is_absent(r) : streq(shared, id);
}

int keep_session(struct cli *cli, const char *id)
{
    (void)cli;
    /* Without logind, this process would stay outside its user's fence. */
    if (!getenv("XDG_SESSION_ID"))
        return 0;
    (void)sd_notify(0, "READY=1");
    /* Nothing waits for the exit, and a user has only so many inotify instances. */
    while (is_needed(id))
        (void)sleep(2);
    return 0;
}
