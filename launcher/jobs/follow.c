#include "launcher/jobs/follow.h"

#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "launcher/fence/fence.h"
#include "launcher/jobs/inquiry.h"
#include "launcher/jobs/sync.h"
#include "launcher/jobs/timing.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/records/terminal.h"
#include "launcher/state/places.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"

#define CHECK_MSEC 60000
#define HOLDING_SECONDS 20 /* after which the worker dies, and so lets the step go */

/*
 * Slurm kills the logins in a job's extern step, sshd included, without a word and within
 * milliseconds. So the step is held back until they have been told. A tracer's hold ends with it.
 */
struct step {
    pid_t daemon;
    pid_t placeholder; /* before Slurm 25.05, the sleep for whose exit the daemon waits */
};

static const char *cgroup_of_freezer(const struct grant *job)
{
    return or_else(after_prefix(job->freezer, CGROUP_ROOT), "");
}

static struct step find_step(struct pool *pool, const struct grant *job)
{
    const char *cgroup = cgroup_of_freezer(job);
    struct pids daemons = {0}, members = {0};
    struct step step = {0};
    struct process process;

    if (!ends_with(cgroup, "/step_extern/user"))
        return step;
    (void)pids_in_cgroup(pool, pool_printf(pool, "%s/slurm", dirname(pool_strdup(pool, cgroup))),
                         &(struct strv){0}, &daemons);
    pids_sort(&daemons);
    EACH (pid, daemons.at, daemons.n)
        if (process_read(*pid, &process) && streq(process.name, "slurmstepd") &&
            !pids_has(&daemons, process.parent))
            step.daemon = *pid;
    (void)pids_in_cgroup(pool, cgroup, &(struct strv){0}, &members);
    EACH (pid, members.at, step.daemon ? members.n : 0)
        if (process_read(*pid, &process) && process.parent == step.daemon &&
            streq(process.name, "sleep"))
            step.placeholder = *pid;
    return step;
}

/* Passes the placeholder's signals on. Its parent does not learn of its exit before we do. */
static bool placeholder_has_exited(pid_t pid, int signals)
{
    struct signalfd_siginfo unused;
    siginfo_t info = {0};

    while (read(signals, &unused, sizeof(unused)) > 0)
        continue;
    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0 ||
        !info.si_pid)
        return false;
    if (info.si_code != CLD_TRAPPED)
        return true;

    long signal = info.si_status & 0xff;
    if (info.si_status >> 8 != PTRACE_EVENT_STOP)
        (void)ptrace(PTRACE_CONT, pid, NULL, signal);
    else
        (void)ptrace(signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, pid, NULL, NULL);
    return false;
}

bool job_has_logins(struct view *view, const struct grant *job, bool live)
{
    struct places places = {0};

    if (live)
        (void)places_load(view, job->uid, &places);
    else
        (void)store_load_scopes(&view->store, job->uid, &places.scopes, &view->error);
    return places_cgroups(view->pool, &places, job->id).n;
}

static bool is_still_needed(const struct view *view, const struct grant *job)
{
    FATAL_POOL(pool);
    struct view look = *view;
    struct grant now;

    look.pool = look.store.pool = &pool;
    return store_reload_grant(&look.store, job, &now, &look.error) >= 0 && now.followed &&
           access(job->freezer, F_OK) == 0;
}

/* Slurm writes the freezer to suspend and resume, and with the SIGCONT before a grace or an end. */
static bool await_scheduler(const struct view *view, const struct grant *job, int writes,
                            pid_t placeholder)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    (void)sigprocmask(SIG_BLOCK, &child, NULL);
    AUTO_FD int signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    struct pollfd events[] = {{writes, POLLIN, 0}, {signals, POLLIN, 0}};

    while (!placeholder || !placeholder_has_exited(placeholder, signals)) {
        int ready = poll(events, placeholder ? 2 : 1, CHECK_MSEC);
        if (events[0].revents)
            break;
        if (ready <= 0 && !is_still_needed(view, job))
            return false;
    }
    return true;
}

const char *job_ask_cause(struct view *view, const struct grant *job)
{
    struct inquiry inquiry = inquiry_start(view, BRIEF_PATIENCE);
    const struct job *answer = inquiry_ask(&inquiry, job->id);
    const char *cause = answer ? job_proven_over(job, answer, inquiry.asked, true) : NULL;

    if (!cause)
        inquiry_take(&inquiry, answer && answer->state == JOB_RUNS_HERE ? answer : NULL, *job);
    if (!streq(cause, JOB_IS_OVER) || !inquiry.scheduler->ask_cause)
        return cause;
    return or_else(inquiry.scheduler->ask_cause(&inquiry.context, job->id), cause);
}

static void tell_in_job(struct view *view, const struct grant *job, const char *news)
{
    struct strv in_job = {0};

    strv_add(view->pool, &in_job, cgroup_of_freezer(job));
    if (view_enforces(view) &&
        terminals_tell_in(view, job->uid, &in_job, "job %s %s", grant_name(job), news))
        (void)usleep(READING_PAUSE);
}

/* The epilog tells the terminals beside the job, with the reason that is put on record here. */
static void tell_of_end(struct view *view, struct grant job, const char *cause)
{
    tell_in_job(view, &job, pool_printf(view->pool, "has ended: %s", cause));

    AUTO_FD int lock = grant_lock(view, &job);
    job.reason = cause;
    if (lock >= 0 && grant_save(view, &job) < 0)
        log_problem("%s", view->error.text);
}

int job_follow(struct view *view, const struct grant *job)
{
    const char *path = pool_printf(view->pool, "%s/cgroup.freeze", job->freezer);
    AUTO_FD int writes = inotify_init1(IN_CLOEXEC);
    struct step step = find_step(view->pool, job);
    struct grant before, after;

    if (writes < 0 || inotify_add_watch(writes, path, IN_CLOSE_WRITE) < 0)
        return fail_errno(&view->error, "cannot watch %s", path);
    if (step.placeholder && ptrace(PTRACE_SEIZE, step.placeholder, NULL, NULL) < 0)
        step.placeholder = 0;
    /* Only now, so that no change falls between the look and the watch. */
    int r = store_reload_grant(&view->store, job, &before, &view->error);
    if (r < 0)
        return r;
    if (fence_sync(view, job->uid, 0) < 0)
        log_problem("the fence of uid %u: %s", job->uid, view->error.text);

    (void)alarm(0);
    if (!await_scheduler(view, job, writes, step.placeholder))
        return 0;
    (void)alarm(HOLDING_SECONDS);
    /* Of the daemon's threads this stops only the first, which just waits for the end. */
    if (!step.placeholder && step.daemon && ptrace(PTRACE_SEIZE, step.daemon, NULL, NULL) >= 0)
        (void)ptrace(PTRACE_INTERRUPT, step.daemon, NULL, NULL);

    view_load(view->pool, view);
    r = store_reload_grant(&view->store, job, &after, &view->error);
    if (r >= 0 && after.suspended != before.suspended)
        return fence_sync(view, job->uid, 0);
    if (r < 0 || after.state == GRANT_ENDING || !job_has_logins(view, job, true))
        return r;

    const char *cause = job_ask_cause(view, &after);
    if (cause)
        tell_of_end(view, after, cause);
    if (cause || !step.placeholder ||
        store_reload_grant(&view->store, job, &after, &view->error) < 0)
        return 0;
    /* A signal for all of the job's steps kills the placeholder, and so ends the extern step. */
    if (after.preempted && !before.preempted)
        tell_in_job(view, job, "is preempted, and Slurm ends the logins in it now");
    else if (placeholder_has_exited(step.placeholder, -1))
        tell_in_job(view, job, "got a signal, at which Slurm ends the logins in it");
    return 0;
}
