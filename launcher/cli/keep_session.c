/* gres --keep-session ID: the process of the logind session that a lease has. */
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "launcher/cli/cli.h"

int keep_session(struct cli *cli, const char *id)
{
    struct store store = {cli->pool, STATE_DIRECTORY};
    const char *lease = store_user_path(&store, getuid(), "grant.", id);

    /* Without logind, this process would stay outside its user's fence. */
    if (!getenv("XDG_SESSION_ID"))
        return 0;
    (void)sd_notify(0, "READY=1");
    /* Nothing waits for the exit, and a user has only so many inotify instances. */
    while (access(lease, F_OK) == 0 || !is_absent(-errno))
        (void)sleep(2);
    return 0;
}
