#include "launcher/cli/step.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "launcher/sched/slurm_parse.h"
#include "launcher/util/process.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"

/* The batch script and salloc's shell have the whole job; their step ids start at 0xfffffffa. */
static bool in_numbered_step(void)
{
    const char *step = getenv("SLURM_STEP_ID");
    return step && *step != '-' && strlen(step) < strlen("4294967290");
}

static const char *enclosing_job(struct pool *pool, const struct node *node)
{
    const char *cgroup = or_else(cgroup_of_process(pool, getpid()), "");

    if (node->source == SOURCE_LOCAL || after_prefix(cgroup, "/user.slice/"))
        return NULL;
    if (node->source == SOURCE_TORQUE)
        return getenv("PBS_JOBID");
    /* With a proctrack plugin other than cgroup, steps run in slurmd's own cgroup. */
    return or_else(slurm_job_of_cgroup(pool, cgroup), getenv("SLURM_JOB_ID"));
}

bool step_describe(struct pool *pool, const struct node *node, struct call *call)
{
    const char *job = enclosing_job(pool, node);
    struct error ignored;

    if (!job)
        return false;
    call->tethered = true;
    if (call->id)
        return true;
    call->id = job;
    call->in_step = node->source == SOURCE_SLURM && in_numbered_step();
    call->step_cpus = process_own_affinity();
    (void)idset_parse(or_else(getenv("SLURM_STEP_GPUS"), ""), &call->step_gpus, &ignored);
    return true;
}

bool step_is_confined(struct pool *pool, const struct node *node)
{
    if (!slurm_job_of_cgroup(pool, or_else(cgroup_of_process(pool, getpid()), "")))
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
