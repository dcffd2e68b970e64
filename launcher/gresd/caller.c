#include "launcher/gresd/caller.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/confine/cgroup.h"

#define PROXY_CGROUP "/system.slice/gres-docker.service"

static bool has_descriptor(struct pool *pool, pid_t pid, const struct stat *wanted)
{
    struct strv numbers = names_in(pool, "/proc/%d/fd", pid);
    struct statx found;

    /* It is the newest, as a rule. */
    for (size_t i = numbers.n; i-- > 0;)
        if (statx(AT_FDCWD, pool_printf(pool, "/proc/%d/fd/%s", pid, numbers.at[i]),
                  AT_STATX_DONT_SYNC, STATX_INO, &found) == 0 &&
            found.stx_ino == wanted->st_ino &&
            makedev(found.stx_dev_major, found.stx_dev_minor) == wanted->st_dev)
            return true;
    return false;
}

void caller_meet_proxy(struct caller *caller)
{
    FATAL_POOL(pool);
    struct ucred peer;
    socklen_t size = sizeof(peer);
    uid_t uid;
    bool only;

    /* The uid is read between two looks at the cgroup, as the pid may be another's by now. */
    caller->is_proxy = streq(cgroup_of_process(&pool, caller->pid), PROXY_CGROUP) &&
                       process_uid(caller->pid, &uid, &only) && uid == caller->uid &&
                       streq(cgroup_of_process(&pool, caller->pid), PROXY_CGROUP);
    if (getsockopt(caller->proof, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        peer = (struct ucred){.uid = NO_PEER};
    uid_t owner = process_owner(peer.pid);
    caller->peer_pid = peer.pid;
    caller->peer_owner = owner ? owner : peer.uid;
}

int caller_identify(struct pool *pool, struct caller *caller, struct error *error)
{
    struct stat proof;
    uid_t uid;
    bool only;

    /* A memfd has no name, so only a process that was given it can have it. */
    if (fcntl(caller->proof, F_GET_SEALS) < 0 || fstat(caller->proof, &proof) < 0 || proof.st_nlink)
        return fail(error, EPERM, "the request does not come with a memfd of its sender");

    caller->pidfd = process_open(caller->pid);
    if (caller->pidfd < 0 || !process_read(caller->pid, &caller->process) ||
        !process_uid(caller->pid, &uid, &only) || (caller->uid && (uid != caller->uid || !only)) ||
        !has_descriptor(pool, caller->pid, &proof) ||
        /* Still running, so all of the above was read from one process. */
        process_await(caller->pidfd, 0))
        return fail(error, EPERM, "the request was not sent by the process that opened the bus");
    return 0;
}

int caller_pin(struct pool *pool, struct caller *caller, struct error *error)
{
    /* A traced process runs on undisturbed, but nobody can reap it before its tracer has. */
    if (!caller->pinned)
        caller->pinned = ptrace(PTRACE_SEIZE, caller->pid, NULL, NULL) >= 0;
    if (!caller->pinned && !streq(file_value(pool, "/proc/sys/kernel/yama/ptrace_scope"), "3"))
        return fail(error, EPERM,
                    "gres cannot be traced on a systemd before 255; put the debugger inside: "
                    "gres run -- strace COMMAND");
    if (process_await(caller->pidfd, 0))
        return fail(error, ESRCH, "the caller has exited");
    return 0;
}
