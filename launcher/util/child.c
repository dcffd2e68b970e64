#include "launcher/util/child.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "launcher/util/process.h"

int child_await(pid_t pid, const char *name, int64_t deadline, struct error *error)
{
    AUTO_FD int pidfd = process_open(pid);
    int status, unwatched = pidfd < 0 ? negative_errno() : 0;

    /* A child that is stuck in a driver outlives SIGKILL; init reaps it after this process. */
    if (unwatched || !process_await(pidfd, deadline)) {
        (void)kill(-pid, SIGKILL);
        return unwatched ? fail_result(error, unwatched, "cannot wait for %s", name)
                         : fail(error, ETIMEDOUT, "%s did not answer in time", name);
    }
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail_errno(error, "cannot wait for %s", name);
    if (!WIFEXITED(status))
        return fail(error, EIO, "%s was killed by signal %d", name, WTERMSIG(status));
    return WEXITSTATUS(status);
}

int child_output(struct pool *pool, int fd, const char *name, const char **ret, struct error *error)
{
    struct file file;
    int r = file_read(pool, pool_printf(pool, "/proc/self/fd/%d", fd), &file, error);

    if (r < 0)
        return fail_within(error, r, "the output of %s", name);
    *ret = file.data;
    return 0;
}

int child_run(struct pool *pool, const char *name, const char *(*run)(void *data), void *data,
              int64_t deadline, const char **ret, struct error *error)
{
    AUTO_FD int output = memfd_create("output", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1 : fork();

    if (pid < 0)
        return fail_errno(error, "cannot start a process for %s", name);
    if (pid == 0) {
        (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(dprintf(output, "%s", run(data)) < 0);
    }
    (void)setpgid(pid, pid);
    int r = child_await(pid, name, deadline, error);
    if (r > 0)
        return fail(error, EIO, "the process for %s exited with status %d", name, r);
    return r < 0 ? r : child_output(pool, output, name, ret, error);
}
