#include "pam_gres/confine/stepd.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#define EXTERN_STEP "4294967292"
/* A daemon takes any version from its own oldest on, and answers these requests alike for all. */
#define OUR_VERSION 0x7f00
#define VERSION_22_05 (38 << 8)
#define VERSION_25_11 (44 << 8)
#define STEP_RUNNING 2
#define FIRST_TURN_BYTE (INT64_C(1) << 40) /* past those of gresd's own locks */
#define KNOWN_NAMESPACES \
    (CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWNET)

enum {
    REQUEST_STATE = 5,
    REQUEST_UID = 20,
    REQUEST_ADOPT = 22,
    REQUEST_X11 = 23,
    REQUEST_MOUNT_NAMESPACE = 26, /* from 25.11 on it gets no answer if the job has none */
    REQUEST_NAMESPACES = 28,
};

#define SEND(stepd, ...) send_all((stepd), (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

const char *stepd_socket_path(struct pool *pool, const struct node *node, const char *job)
{
    return pool_printf(pool, "%s%s." EXTERN_STEP, node->step_sockets, job);
}

static int describe_failure(int result, struct error *error)
{
    if (result == -ETIMEDOUT)
        return fail(error, ETIMEDOUT, "the job's step daemon did not answer in time");
    if (result == -EPROTO)
        return fail(error, EPROTO,
                    "the job's step daemon gave an answer that we do not understand");
    return result < 0 ? fail_result(error, result, "cannot ask the job's step daemon") : 0;
}

int stepd_connect(struct stepd *stepd, const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (!path)
        return fail_memory(error);
    if (strlen(path) >= sizeof(address.sun_path))
        return fail(error, ENAMETOOLONG, "%s is too long for a socket", path);
    memcpy(address.sun_path, path, strlen(path));
    /* Not blocking: its queue holds 32 connections, and that of a stopped daemon stays full. */
    stepd->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int r = stepd->fd;
    while (stepd->fd >= 0 &&
           (r = connect(stepd->fd, (struct sockaddr *)&address, sizeof(address))) < 0 &&
           errno == EAGAIN)
        if (!patience_pause(&stepd->patience))
            return describe_failure(-ETIMEDOUT, error);
    if (r < 0 || getsockopt(stepd->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return errno == ENOENT ? fail(error, ENOENT, NO_EXTERN_STEP)
                               : fail_errno(error, "cannot reach the job's step at %s", path);
    if (peer.uid != 0)
        return fail(error, EPERM, "uid %u, and not root, listens at %s", peer.uid, path);
    stepd->pid = peer.pid;
    return 0;
}

static int send_all(const struct stepd *stepd, const int *numbers, size_t size)
{
    ssize_t sent = send(stepd->fd, numbers, size, MSG_NOSIGNAL | MSG_DONTWAIT);
    return sent < 0 ? negative_errno() : (size_t)sent == size ? 0 : -EIO;
}

/* With no room for a descriptor, the kernel closes any that comes along. */
static ssize_t receive_some(struct stepd *stepd, struct msghdr *message)
{
    for (;;) {
        ssize_t got = recvmsg(stepd->fd, message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got >= 0 || (errno != EAGAIN && errno != EINTR))
            return got > 0 ? got : got == 0 ? -ECONNRESET : negative_errno();
        int64_t left = patience_left(&stepd->patience);
        if (!left)
            return -ETIMEDOUT;
        (void)poll(&(struct pollfd){.fd = stepd->fd, .events = POLLIN}, 1, (int)(left / 1000 + 1));
    }
}

static int receive(struct stepd *stepd, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct iovec rest = {(char *)buffer + done, size - done};
        ssize_t got = receive_some(stepd, &(struct msghdr){.msg_iov = &rest, .msg_iovlen = 1});
        if (got < 0)
            return (int)got;
        done += (size_t)got;
    }
    return 0;
}

/* The descriptor comes with one byte. */
static int receive_namespace(struct stepd *stepd, int type)
{
    char byte,
        control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(__alignof__(struct cmsghdr))));
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};

    if (type & ~KNOWN_NAMESPACES || __builtin_popcount((unsigned)type) != 1)
        return -EPROTO;
    ssize_t got = receive_some(stepd, &message);
    const struct cmsghdr *rights = got < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (!rights || rights->cmsg_type != SCM_RIGHTS || rights->cmsg_len != CMSG_LEN(sizeof(int)))
        return got < 0 ? (int)got : -EPROTO;

    struct job_namespace *added = &stepd->namespaces[stepd->n_namespaces++];
    added->type = type;
    memcpy(&added->fd, CMSG_DATA(rights), sizeof(int));
    return 0;
}

static int receive_namespaces(struct stepd *stepd)
{
    int number = 0, type = 0;
    int r = receive(stepd, &number, sizeof(number));

    if (r >= 0 && (number < 0 || (stepd->version >= VERSION_25_11 && number > MOST_NAMESPACES)))
        return -EPROTO;
    if (stepd->version < VERSION_25_11) /* the number is the daemon's own descriptor, or 0 */
        return r < 0 || !number ? r : receive_namespace(stepd, CLONE_NEWNS);
    for (; r >= 0 && number > 0; number--) {
        r = receive(stepd, &type, sizeof(type));
        if (r >= 0)
            r = receive_namespace(stepd, type);
    }
    return r;
}

static int receive_x11(struct pool *pool, struct stepd *stepd)
{
    int numbers[2];
    int r = receive(stepd, numbers, sizeof(numbers));

    if (r < 0)
        return r;
    int length = numbers[1];
    stepd->display = numbers[0];
    if (stepd->display < 0 || stepd->display > UINT16_MAX || length < 0 || length > PATH_MAX)
        return -EPROTO;
    if (!length)
        return 0;

    char *path = pool_alloc(pool, (size_t)length + 1, 1);
    r = path ? receive(stepd, path, (size_t)length) : -ENOMEM;
    if (r < 0)
        return r;
    stepd->xauthority = path;
    return *path == '/' && strlen(path) + 1 == (size_t)length && !strchr(path, '\n') ? 0 : -EPROTO;
}

int stepd_describe(struct pool *pool, struct stepd *stepd, struct error *error)
{
    int r = SEND(stepd, OUR_VERSION, REQUEST_UID, REQUEST_X11);

    if (r >= 0)
        r = receive(stepd, &stepd->version, sizeof(stepd->version));
    if (r >= 0 && (stepd->version < VERSION_22_05 || stepd->version > OUR_VERSION))
        r = -EPROTO;
    if (r >= 0)
        r = SEND(stepd,
                 stepd->version < VERSION_25_11 ? REQUEST_MOUNT_NAMESPACE : REQUEST_NAMESPACES);
    if (r >= 0)
        r = receive(stepd, &stepd->uid, sizeof(stepd->uid));
    if (r >= 0)
        r = receive_x11(pool, stepd);
    return describe_failure(r < 0 ? r : receive_namespaces(stepd), error);
}

int stepd_await_turn(struct stepd *stepd, const char *lock_path, struct error *error)
{
    struct flock turn = {.l_type = F_WRLCK, .l_start = FIRST_TURN_BYTE + stepd->pid, .l_len = 1};

    if (!lock_path)
        return fail_memory(error);
    AUTO_FD int fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    while (fd < 0 || fcntl(fd, F_OFD_SETLK, &turn) < 0) {
        if (fd < 0 || errno != EAGAIN)
            return fail_errno(error, "cannot lock %s", lock_path);
        if (!patience_pause(&stepd->patience))
            return describe_failure(-ETIMEDOUT, error);
    }
    /* If the daemon hung at the login before this one, a scope is better than a refusal. */
    return patience_left(&stepd->patience) ? take_fd(&fd) : describe_failure(-ETIMEDOUT, error);
}

int stepd_adopt(struct stepd *stepd, pid_t pid, struct error *error)
{
    int answers[2] = {0};
    int r = pid ? SEND(stepd, REQUEST_ADOPT, pid, REQUEST_STATE) : SEND(stepd, REQUEST_STATE);

    stepd->patience =
        patience_start(stepd->patience.cgroup, stepd->patience.limit - stepd->patience.began);
    if (r >= 0)
        r = pid ? receive(stepd, answers, sizeof(answers))
                : receive(stepd, &answers[1], sizeof(int));
    if (r < 0)
        return describe_failure(r, error);
    if (answers[0] != 0)
        return fail(error, EIO, "the job's step daemon did not take the login");
    /* A step stops being RUNNING before it kills its processes, so it will see this one. */
    return answers[1] == STEP_RUNNING ? 0
                                      : fail(error, ESTALE, "the job's step is starting or ending");
}

void stepd_close(struct stepd *stepd)
{
    close_fd(&stepd->fd);
    EACH (entry, stepd->namespaces, stepd->n_namespaces)
        close_fd(&entry->fd);
}
