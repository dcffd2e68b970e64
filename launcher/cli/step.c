#include "launcher/cli/step.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "launcher/util/process.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

static const char *enclosing_job(struct pool *pool, const struct node *node)
{
    const struct scheduler *scheduler = scheduler_of(node->source);
    const char *cgroup = or_else(cgroup_of_process(pool, getpid()), "");

    if (has_leases(node->source) || after_prefix(cgroup, "/user.slice/"))
        return NULL;
    /* A scheduler can be set to make no cgroups, and to run its jobs in its daemon's. */
    return or_else(scheduler->job_of_cgroup ? scheduler->job_of_cgroup(pool, cgroup) : NULL,
                   getenv(scheduler_info(node->source)->variables[JOB_ID_VARIABLE]));
}

bool step_describe(struct pool *pool, const struct node *node, struct call *call)
{
    const struct scheduler *scheduler = scheduler_of(node->source);
    const char *job = enclosing_job(pool, node);

    if (!job)
        return false;
    call->tethered = true;
    if (call->id)
        return true;
    call->id = job;
    call->in_step = scheduler->step_gpus && scheduler->step_gpus(&call->step_gpus);
    call->step_cpus = process_own_affinity();
    return true;
}

bool step_is_confined(struct pool *pool, const struct node *node)
{
    const struct scheduler *scheduler = scheduler_of(node->source);

    if (!scheduler->job_cgroup_above ||
        !scheduler->job_cgroup_above(pool, cgroup_of_process(pool, getpid())))
        return false;
    EACH (device, node->devices, node->n_devices)
        if (device_access(device->path) == DEVICE_DENIED)
            return true;
    /* Nothing is denied to a step that has it all. */
    return node->slurm_confines;
}

__attribute__((noreturn)) static void exit_as(int status)
{
    sigset_t fatal;

    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)signal(WTERMSIG(status), SIG_DFL);
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    (void)sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    (void)raise(WTERMSIG(status));
    _exit(128 + WTERMSIG(status));
}

__attribute__((noreturn)) static void relay_signals(pid_t child, const sigset_t *signals)
{
    for (;;) {
        siginfo_t info;
        int status, signal = sigwaitinfo(signals, &info);
        if (signal == SIGCHLD && waitpid(child, &status, WNOHANG) == child)
            exit_as(status);
        /* The terminal sends its own signals to the child too, except a hang-up. */
        if (signal > 0 && signal != SIGCHLD && (info.si_code != SI_KERNEL || signal == SIGHUP))
            (void)kill(child, signal);
    }
}

int step_leave_parent(struct error *error)
{
    pid_t parent = getpid();
    sigset_t all, before;

    sigfillset(&all);
    (void)sigprocmask(SIG_BLOCK, &all, &before);
    /* If it were ignored, the kernel would discard the child's status. */
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child < 0)
        return fail_errno(error, "cannot fork");
    if (child > 0)
        relay_signals(child, &all);

    (void)signal(SIGCHLD, on_child);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    /* gresd ends the whole scope with the parent; this works while gresd is down. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        return fail(error, ESRCH, "the job's step has ended");
    return 0;
}
