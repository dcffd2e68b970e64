/* The client for a step daemon's socket. The first byte says where descriptors come along. */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "pam_gres/confine/stepd.h"

static void send_with_descriptor(int fd, const uint8_t *byte)
{
    char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(8))) = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    AUTO_FD int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &null, sizeof(null));
    (void)sendmsg(fd, &message, MSG_DONTWAIT);
}

static void converse(const uint8_t *data, size_t size)
{
    FATAL_POOL(pool);
    struct error error;
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    AUTO_STEPD struct stepd stepd = {.fd = ends[0]};
    AUTO_FD int far = ends[1];
    for (size_t at = 1, run; at < size; at += run + 1) {
        const uint8_t *mark = memchr(data + at, data[0], size - at);
        run = mark ? (size_t)(mark - data) - at : size - at;
        (void)send(far, data + at, run, 0);
        if (mark)
            send_with_descriptor(far, mark);
    }
    if (stepd_describe(&pool, &stepd, &error) < 0)
        return;
    require(stepd.display >= 0 && (!stepd.xauthority || *stepd.xauthority == '/'));
    EACH (entry, stepd.namespaces, stepd.n_namespaces)
        require(fcntl(entry->fd, F_GETFD) == FD_CLOEXEC);
    (void)stepd_adopt(&stepd, 1, &error);
}

/* The lowest free descriptors show a leak. */
static int free_descriptors(void)
{
    int fds[2 + MOST_NAMESPACES], sum = 0;

    EACH (fd, fds, ARRAY_SIZE(fds))
        sum += *fd = dup(STDERR_FILENO);
    EACH (fd, fds, ARRAY_SIZE(fds))
        close_fd(fd);
    return sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int before = free_descriptors();

    converse(data, size);
    require(free_descriptors() == before);
    return 0;
}
