/* gres --notify ID: runs the command of --notify, with only its user's rights. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "launcher/cli/agent.h"
#include "launcher/cli/log_relay.h"
#include "launcher/cli/site.h"
#include "launcher/util/fatal_pool.h"

static struct strv variables_of(struct pool *pool, const struct run *run, const char *log)
{
    struct strv variables = {0};

    strv_add(pool, &variables, pool_printf(pool, "GRES_ID=%s", run->ticket.id));
    strv_add(pool, &variables,
             pool_printf(pool, "GRES_STATUS=%d", run->has_status ? run->status : EXIT_LAUNCHER));
    strv_add(pool, &variables, pool_printf(pool, "GRES_REASON=%s", or_else(run->reason, "")));
    strv_add(pool, &variables, pool_printf(pool, "GRES_LOG=%s", log));
    return variables;
}

/* Also for what the command leaves behind, as a mail program sends from the background. */
static bool await_all(pid_t command, const sigset_t *exits, int *ret_status)
{
    int64_t deadline = monotonic_usec() + NOTICE_SECONDS * USEC_PER_SEC;
    int status;

    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) >= 0;) {
        if (ended == command)
            *ret_status = status;
        if (monotonic_usec() >= deadline)
            return false;
        if (!ended)
            (void)sigtimedwait(exits, NULL, &(struct timespec){1, 0});
    }
    return true;
}

/* What is left when this returns, systemd stops. */
int notify(struct cli *cli, const char *id)
{
    struct call call = {.id = id, .token = monotonic_usec()};
    struct launch launch = {0};
    int status = 0, code;
    struct run run;
    sigset_t exits;

    cli->command = &submit_command;
    /* Another of the user's notifiers may have taken it. */
    if (agent_fetch(cli, "Notice", call, &run, &launch) < 0 || !launch.notify)
        return 0;
    const char *log = run_log(cli->pool, &run);
    /* A directory that is gone may be just what the notice has to tell of. */
    if (site_enter(cli, launch.directory, log) && site_enter(cli, "/", log)) {
        /* Others read the journal, so it gets neither the user's paths nor the output. */
        cli_say("the notice of run %s runs without its log, which cannot be written", id);
        if (site_enter(cli, launch.directory, "/dev/null"))
            (void)site_enter(cli, "/", "/dev/null");
    }
    int relay = log_relay_start();
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    (void)sigprocmask(SIG_BLOCK, &exits, NULL);
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);

    pid_t command = fork();
    if (command == 0)
        _exit(agent_become(cli, &run, &launch, launch.notify, variables_of(cli->pool, &run, log)));
    if (command < 0)
        cli_say("cannot start the notice of run %s: %m", id);
    else if (!await_all(command, &exits, &status))
        cli_say("the notice of run %s is stopped, as it took over %d s", id, NOTICE_SECONDS);
    else if (status)
        cli_say("the notice of run %s has failed: %s", id, describe_exit(cli->pool, status, &code));
    log_relay_finish(relay);
    return 0;
}
