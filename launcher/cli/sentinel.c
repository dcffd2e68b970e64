#include "launcher/cli/sentinel.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "launcher/state/places.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/inner_slice.h"
#include "pam_gres/confine/cgroup.h"

/* What has left a service once is still that service's. */
static bool is_in_service(struct pool *pool)
{
    const char *cgroup = or_else(cgroup_of_process(pool, getpid()), "");
    struct store store = {pool, STATE_DIRECTORY};
    struct scope scope;

    return service_of_cgroup(pool, cgroup) ||
           (store_load_scope(&store, getuid(), basename(cgroup), &scope, &(struct error){0}) >= 0 &&
            scope.parent.pid);
}

/* systemd signals its main process wherever that is, and nothing is to get a signal twice. */
static void pass_on(const char *cgroup, int signal, pid_t main_process)
{
    FATAL_POOL(pool);
    struct pids pids = {0};

    if (signal != SIGTERM ||
        !scope_is_being_ended(&(struct store){&pool, STATE_DIRECTORY}, getuid(), basename(cgroup)))
        (void)pids_in_cgroup(&pool, cgroup, &(struct strv){0}, &pids);
    EACH (pid, pids.at, pids.n)
        if (*pid != main_process)
            (void)kill(*pid, signal);
}

static bool is_populated(int events)
{
    char text[128] = "";
    return pread(events, text, sizeof(text) - 1, 0) > 0 && strstr(text, "populated 1");
}

__attribute__((noreturn)) static void keep_watch(struct pool *pool, int socket,
                                                 const sigset_t *signals, pid_t main_process)
{
    struct signalfd_siginfo info;
    char cgroup[PIPE_BUF] = "";

    (void)setsid();
    (void)prctl(PR_SET_NAME, "gres-sentinel");
    if (chdir("/") < 0 || dup2(socket, STDIN_FILENO) < 0)
        _exit(EXIT_FAILURE);
    (void)close_descriptors(STDOUT_FILENO, ~0U);
    if (read(STDIN_FILENO, cgroup, sizeof(cgroup) - 1) <= 0)
        _exit(EXIT_SUCCESS);
    struct pollfd watched[] = {
        {open(pool_printf(pool, CGROUP_ROOT "%s/cgroup.events", cgroup), O_RDONLY), POLLPRI, 0},
        {signalfd(-1, signals, SFD_NONBLOCK), POLLIN, 0}};

    while (is_populated(watched[0].fd))
        if (poll(watched, ARRAY_SIZE(watched), -1) > 0 &&
            read(watched[1].fd, &info, sizeof(info)) > 0)
            pass_on(cgroup, (int)info.ssi_signo, main_process);
    _exit(EXIT_SUCCESS);
}

int sentinel_start(struct cli *cli, struct call *call, int *ret_socket)
{
    bool is_main = streq(getenv("SYSTEMD_EXEC_PID"), pool_printf(cli->pool, "%d", getpid()));
    pid_t main_process = is_main ? getpid() : 0;
    sigset_t all;
    int ends[2];

    if (!is_in_service(cli->pool))
        return 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(&cli->error, "cannot make a socket");
    /* A grandchild, as the command may wait for all of its children. */
    pid_t child = fork();
    if (child == 0) {
        sigfillset(&all);
        (void)sigprocmask(SIG_BLOCK, &all, NULL);
        pid_t sentinel = fork();
        if (sentinel == 0)
            keep_watch(cli->pool, ends[1], &all, main_process);
        _exit(write(ends[1], &sentinel, sizeof(sentinel)) < 0);
    }
    close_fd(&ends[1]);
    *ret_socket = ends[0];
    if (child < 0 || read(ends[0], &call->sentinel, sizeof(call->sentinel)) <= 0 ||
        call->sentinel <= 0)
        return fail(&cli->error, EAGAIN,
                    "cannot leave a process in the service; see its TasksMax=");
    (void)waitpid(child, NULL, 0);
    return 0;
}

void sentinel_hand_over(struct cli *cli, int socket)
{
    const char *cgroup = socket < 0 ? NULL : cgroup_of_process(cli->pool, getpid());

    if (cgroup)
        (void)send(socket, cgroup, strlen(cgroup), MSG_NOSIGNAL);
}
