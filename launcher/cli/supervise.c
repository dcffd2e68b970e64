/* gres --supervise ID: the main process of a submitted run's service. It has only its user's
 * rights. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "launcher/cli/become.h"
#include "launcher/cli/launch.h"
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
    bool is_trial; /* it has no lease, and only tries whether the run could start */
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

/* The run holds its lease meanwhile, so a gresd that is down is waited for. */
static int call_until_answered(struct cli *cli, const char *method, const struct call *call,
                               struct reply *reply, struct record *rows)
{
    int r;

    while ((r = cli_call(cli, method, call, reply, rows)) < 0 &&
           (r != -EREMOTEIO || ends_with(cli->error.text, RETRY_ADVICE)))
        (void)sleep(1);
    /* The bus allows each user only so many connections. */
    cli->bus = sd_bus_close_unref(cli->bus);
    return r;
}

static int fetch(struct supervisor *supervisor, struct launch *ret)
{
    struct cli *cli = supervisor->cli;
    AUTO_FD int memory = memfd_create("gres-caller", MFD_CLOEXEC);
    struct call call = {.id = supervisor->id, .descriptor = &memory};
    struct stat status;
    struct record rows;
    struct reply reply;

    int r = memory < 0 ? fail_errno(&cli->error, "cannot fetch its command")
                       : call_until_answered(cli, "Fetch", &call, &reply, &rows);
    if (r >= 0)
        r = run_read(&rows, &supervisor->run, &cli->error);
    if (r < 0)
        return r;
    supervisor->is_trial = reply.queued;
    size_t size = fstat(memory, &status) < 0 ? 0 : (size_t)status.st_size;
    char *text = pool_alloc(cli->pool, size + 1, 1);
    if (pread(memory, text, size, 0) < 0)
        return fail_errno(&cli->error, "cannot fetch its command");
    return launch_parse(cli->pool, text, ret, &cli->error);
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

    int r = call_until_answered(cli, "Begin", &(struct call){.id = supervisor->id}, &reply, NULL);
    if (r >= 0)
        r = read_back(cli);
    if (r < 0)
        return r;
    supervisor->variables = reply.variables;
    return is_told_to_stop() ? fail(&cli->error, ECANCELED, "it was stopped as it began") : 0;
}

static int become(const struct supervisor *supervisor, struct launch *launch)
{
    struct cli *cli = supervisor->cli;

    traits_adopt(&launch->traits);
    (void)umask(launch->umask);
    /* putenv() would lose an entry that has no '=' or whose name comes twice. */
    *PUSH(cli->pool, launch->environment.at, launch->environment.n) = NULL;
    environ = (char **)launch->environment.at;
    export_variables(cli->pool, &supervisor->variables);
    *PUSH(cli->pool, launch->command.at, launch->command.n) = NULL;
    return become_command(cli, (char *const *)launch->command.at);
}

static const char *reason_of_lease(const struct supervisor *supervisor)
{
    struct store store = {supervisor->cli->pool, STATE_DIRECTORY};
    struct grant lease;

    return store_load_grant(&store, getuid(), supervisor->id, &lease, &(struct error){0}) < 0
               ? NULL
               : lease.reason;
}

/* Returns the command's wait status. SIGTERM goes to the whole service, so it is only logged. */
static int await_command(struct supervisor *supervisor, pid_t command)
{
    int signal = supervisor->run.ticket.request.signal, status;

    for (;;) {
        int got = sigwaitinfo(&supervisor->signals, NULL);
        if (got == SIGRTMIN && signal && kill(command, signal) == 0)
            cli_say("sent SIG%s, as the time of run %s is nearly up", signal_name(signal),
                    supervisor->id);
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

    enum run_fault fault =
        fetch(supervisor, &launch) < 0
            ? FAULT_OF_RUN
            : site_enter(cli, launch.directory,
                         log_path(cli->pool, supervisor->run.log, supervisor->id));
    if (fault)
        return outcome_of_fault(supervisor, fault);
    if (supervisor->is_trial)
        return outcome;

    int r = begin(supervisor);
    pid_t command = r < 0 ? -1 : fork();
    if (command == 0)
        _exit(become(supervisor, &launch));
    if (r >= 0 && command < 0)
        r = fail_errno(&cli->error, "cannot start its command");
    if (r < 0)
        return outcome_of_fault(supervisor, FAULT_OF_RUN);
    const char *how = describe_exit(cli->pool, await_command(supervisor, command), &outcome.status);
    await_containers(supervisor);
    outcome.request.note = pool_printf(
        cli->pool, "%s%s", how,
        outcome.status && ran_out_of_memory(cli->pool) ? ", out of memory"
        : supervisor->stopped_from_outside ? ", after a shutdown or a stop of its service"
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
    if (call_until_answered(cli, "Finish", &outcome, &reply, NULL) >= 0 && reply.notice)
        cli_say("run %s: %s", id, reply.notice);
    /* If this process went first, systemd would send a second SIGTERM to those that are saving. */
    while (!outcome.fault && wait(NULL) > 0)
        continue;
    log_relay_finish(supervisor.relay);
    return 0;
}
