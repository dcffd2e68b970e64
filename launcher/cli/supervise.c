/* gres --supervise ID: the main process of a submitted run's service. It has only its user's
 * rights. */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "launcher/cli/agent.h"
#include "launcher/cli/become.h"
#include "launcher/cli/log_relay.h"
#include "launcher/cli/site.h"
#include "launcher/state/places.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"

struct supervisor {
    struct cli *cli;
    const char *id;
    struct run run;
    int relay;
    struct strv variables; /* of the lease */
    sigset_t signals;
    bool stopped_from_outside;
};

static bool is_told_to_stop(void)
{
    sigset_t pending;

    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

/* Until this succeeds the run has not begun, and any signal may end this process. */
static int begin(struct supervisor *supervisor)
{
    struct cli *cli = supervisor->cli;
    struct reply reply;

    /* All of them, as a script may signal its whole process group. */
    sigfillset(&supervisor->signals);
    (void)sigprocmask(SIG_BLOCK, &supervisor->signals, NULL);
    supervisor->relay = log_relay_start();
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);

    int r = agent_call(cli, "Begin", &(struct call){.id = supervisor->id}, &reply, NULL);
    if (r >= 0)
        r = read_back(cli);
    if (r < 0)
        return r;
    supervisor->variables = reply.variables;
    return is_told_to_stop() ? fail(&cli->error, ECANCELED, "it was stopped as it began") : 0;
}

/* An empty one if it does not read. */
static struct grant own_lease(const struct supervisor *supervisor)
{
    struct store store = {supervisor->cli->pool, STATE_DIRECTORY};
    struct grant lease;

    return store_load_grant(&store, getuid(), supervisor->id, &lease, &(struct error){0}) < 0
               ? (struct grant){0}
               : lease;
}

static const char *reason_of_lease(const struct supervisor *supervisor)
{
    struct store store = {supervisor->cli->pool, STATE_DIRECTORY};
    struct grant lease = own_lease(supervisor);

    return or_else(lease.reason, reservation_end_reason(&store, &lease));
}

/* Returns the command's wait status. SIGTERM goes to the whole service, so it is only logged. */
static int await_command(struct supervisor *supervisor, pid_t command)
{
    int signal = supervisor->run.ticket.request.signal, status;

    for (;;) {
        int got = sigwaitinfo(&supervisor->signals, NULL);
        if (got == SIGRTMIN && signal && kill(command, signal) == 0)
            cli_say(own_lease(supervisor).yields_at
                        ? "sent SIG%s, as run %s has to give way"
                        : "sent SIG%s, as the time of run %s is nearly up",
                    signal_name(signal), supervisor->id);
        if (got == SIGTERM) {
            const char *reason = reason_of_lease(supervisor);
            supervisor->stopped_from_outside = !reason;
            cli_say("stopping run %s: %s", supervisor->id,
                    or_else(reason, "SIGTERM came from outside, as at a shutdown"));
        }
        for (pid_t ended; got == SIGCHLD && (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == command)
                return status;
    }
}

static bool has_container(const char *id)
{
    FATAL_POOL(pool);
    struct view view = {.pool = &pool, .store = {&pool, STATE_DIRECTORY}};
    struct places places;
    struct grant lease;

    return store_load_grant(&view.store, getuid(), id, &lease, &view.error) >= 0 &&
           lease.state != GRANT_ENDING && places_load(&view, lease.uid, &places) >= 0 &&
           places_keep_lease(&pool, &places, &lease, &(pid_t){0});
}

/* A container that the command has detached is the run's work. */
static void await_containers(const struct supervisor *supervisor)
{
    if (supervisor->stopped_from_outside || !has_container(supervisor->id))
        return;
    cli_say("the command has exited; run %s lasts as long as its container", supervisor->id);
    while (sigtimedwait(&supervisor->signals, NULL, &(struct timespec){1, 0}) != SIGTERM &&
           has_container(supervisor->id))
        continue;
}

static bool ran_out_of_memory(struct pool *pool)
{
    const char *events =
        file_value(pool, CGROUP_ROOT "%s/memory.events", cgroup_of_process(pool, getpid()));

    return statistic(events, "\noom_kill ") > 0;
}

/* The command has not started, so the run waits on. */
static struct call outcome_of_fault(const struct supervisor *supervisor, enum run_fault fault)
{
    const char *text = supervisor->cli->error.text;
    size_t length = strlen(text);

    /* The cause comes last, after a path that may be long. */
    if (length > NOTE_LIMIT)
        text = pool_printf(supervisor->cli->pool, "%.60s...%s", text,
                           text + length - (NOTE_LIMIT - 63));
    return (struct call){.id = supervisor->id, .fault = fault, .request.note = text};
}

static struct call run_command_of(struct supervisor *supervisor)
{
    struct cli *cli = supervisor->cli;
    struct call outcome = {.id = supervisor->id};
    struct launch launch = {0};

    /* A trial has no lease, and only tells whether the run could start. */
    int is_trial = agent_fetch(cli, "Fetch", outcome, &supervisor->run, &launch);
    enum run_fault fault =
        is_trial < 0 ? FAULT_OF_RUN
                     : site_enter(cli, launch.directory, run_log(cli->pool, &supervisor->run));
    if (fault)
        return outcome_of_fault(supervisor, fault);
    if (is_trial)
        return outcome;

    int r = begin(supervisor);
    int restarts =
        r >= 0 && supervisor->run.ticket.request.yields ? own_lease(supervisor).restarts : 0;
    if (restarts)
        cli_say("run %s starts again, with GRES_RESTARTS=%d", supervisor->id, restarts);
    pid_t command = r < 0 ? -1 : fork();
    if (command == 0)
        _exit(agent_become(cli, &supervisor->run, &launch,
                           launch.command.n ? NULL : supervisor->run.command,
                           supervisor->variables));
    if (r >= 0 && command < 0)
        r = fail_errno(&cli->error, "cannot start its command");
    if (r < 0)
        return outcome_of_fault(supervisor, FAULT_OF_RUN);
    const char *how = describe_exit(cli->pool, await_command(supervisor, command), &outcome.status);
    await_containers(supervisor);
    struct rusage use = {0};
    (void)getrusage(RUSAGE_CHILDREN, &use);
    outcome.peak_memory = (int64_t)use.ru_maxrss << 10;
    outcome.request.note =
        pool_printf(cli->pool, "%s%s", how,
                    outcome.status && ran_out_of_memory(cli->pool) ? ", out of memory"
                    : supervisor->stopped_from_outside             ? STOPPED_FROM_OUTSIDE
                                                                   : "");
    return outcome;
}

int supervise(struct cli *cli, const char *id)
{
    struct supervisor supervisor = {.cli = cli, .id = id, .relay = -1};
    struct reply reply;

    cli->command = &submit_command;
    struct call outcome = run_command_of(&supervisor);
    if (outcome.status)
        cli_say("run %s: %s", id, outcome.request.note);
    if (agent_call(cli, "Finish", &outcome, &reply, NULL) >= 0 && reply.notice)
        cli_say("run %s: %s", id, reply.notice);
    /* If this process went first, systemd would send a second SIGTERM to those that are saving. */
    while (!outcome.fault && wait(NULL) > 0)
        continue;
    log_relay_finish(supervisor.relay);
    return 0;
}
