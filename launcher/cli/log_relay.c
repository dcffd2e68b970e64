#include "launcher/cli/log_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "pam_gres/base/common.h"

/* What the log does not take, as on a full disk, is dropped: the run goes on. */
static ssize_t copy_some(int from)
{
    static char buffer[1 << 16];
    ssize_t size = read(from, buffer, sizeof(buffer)), written = 1;

    for (ssize_t done = 0; done < size && written > 0; done += written)
        written = write(STDOUT_FILENO, buffer + done, (size_t)(size - done));
    return size;
}

static void copy_until_finished(int from, int finish)
{
    struct pollfd watched[] = {{from, POLLIN, 0}, {finish, POLLIN, 0}};
    ssize_t size = 1;
    int left = 0;

    while (size > 0 && !watched[1].revents)
        if (poll(watched, ARRAY_SIZE(watched), -1) > 0 && watched[0].revents)
            size = copy_some(from);
    /* A process outside the run may have the pipe too, and must not keep the lease going. */
    (void)ioctl(from, FIONREAD, &left);
    while (left > 0 && (size = copy_some(from)) > 0)
        left -= (int)size;
}

int log_relay_start(void)
{
    AUTO_FD int finish = eventfd(0, EFD_CLOEXEC);
    struct stat log;
    int ends[2], status;

    if (finish < 0 || fstat(STDOUT_FILENO, &log) < 0 || !S_ISREG(log.st_mode) ||
        pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_FD int from = ends[0];
    AUTO_FD int to = ends[1];

    pid_t parent = fork();
    if (parent == 0) {
        sigset_t all;
        /* The signals that stop the run reach the relay too, and the last words are to come. */
        sigfillset(&all);
        (void)sigprocmask(SIG_SETMASK, &all, NULL);
        close_fd(&to);
        pid_t relay = fork();
        if (relay == 0)
            copy_until_finished(from, finish);
        _exit(relay < 0);
    }
    if (parent < 0 || waitpid(parent, &status, 0) < 0 || status)
        return -1;
    (void)dup2(to, STDOUT_FILENO);
    (void)dup2(to, STDERR_FILENO);
    return take_fd(&finish);
}

void log_relay_finish(int relay)
{
    if (relay >= 0)
        (void)eventfd_write(relay, 1);
}
