/*
 * A driver for devices that do nothing but open, under any numbers, through CUSE.
 * Usage: fake_driver NAME:MAJOR:MINOR...    It returns once all are registered.
 *
 * A read is never answered, so the reader cannot be killed, as with a hung GPU. SIGUSR1 lets
 * all readers go.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/uio.h>

#include "pam_gres/base/common.h"

#define MOST_DEVICES 32
#define MOST_READERS 16

struct request {
    int channel;
    uint32_t opcode;
    uint64_t unique;
};

static struct request readers[MOST_READERS];
static size_t n_readers;

static struct request receive(int channel)
{
    static union {
        struct fuse_in_header header;
        char bytes[2 * FUSE_MIN_READ_BUFFER];
    } buffer;

    /* A request that was withdrawn needs no answer, like an interrupt. */
    if (read(channel, &buffer, sizeof(buffer)) < 0)
        return (struct request){.channel = channel, .opcode = FUSE_INTERRUPT};
    return (struct request){channel, buffer.header.opcode, buffer.header.unique};
}

static void answer(struct request request, int error, void *body, size_t size)
{
    struct fuse_out_header header = {(uint32_t)(sizeof(header) + size), -error, request.unique};
    struct iovec parts[] = {{&header, sizeof(header)}, {body, size}};

    if (writev(request.channel, parts, 2) < 0)
        warn("cannot answer the kernel");
}

static int register_device(char *description)
{
    struct {
        struct cuse_init_out fixed;
        char name[64];
    } reply = {.fixed = {FUSE_KERNEL_VERSION, FUSE_KERNEL_MINOR_VERSION, .max_read = 4096,
                         .max_write = 4096}};
    const char *name = strsep(&description, ":"), *major = strsep(&description, ":");
    int channel = open("/dev/cuse", O_RDWR | O_CLOEXEC | O_NONBLOCK);

    if (!description)
        errx(2, "usage: fake_driver NAME:MAJOR:MINOR...");
    if (channel < 0)
        err(1, "/dev/cuse");
    reply.fixed.dev_major = (uint32_t)strtoul(major, NULL, 10);
    reply.fixed.dev_minor = (uint32_t)strtoul(description, NULL, 10);
    (void)snprintf(reply.name, sizeof(reply.name), "DEVNAME=%s", name);
    answer(receive(channel), 0, &reply, sizeof(reply.fixed) + strlen(reply.name) + 1);
    return channel;
}

static void serve(struct request request)
{
    struct fuse_open_out opened = {0};

    if (request.opcode == FUSE_OPEN)
        answer(request, 0, &opened, sizeof(opened));
    else if (request.opcode == FUSE_READ && n_readers < MOST_READERS)
        readers[n_readers++] = request;
    else if (request.opcode != FUSE_INTERRUPT)
        answer(request, request.opcode == FUSE_RELEASE ? 0 : ENOSYS, NULL, 0);
}

int main(int argc, char **argv)
{
    struct pollfd watched[MOST_DEVICES + 1];
    struct signalfd_siginfo signal_info;
    sigset_t let_go;

    if (argc > MOST_DEVICES)
        errx(2, "too many devices");
    sigemptyset(&let_go);
    sigaddset(&let_go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &let_go, NULL);
    for (int i = 1; i < argc; i++)
        watched[i] = (struct pollfd){.fd = register_device(argv[i]), .events = POLLIN};
    if (daemon(0, 1) < 0)
        err(1, "cannot go to the background");
    watched[0] = (struct pollfd){.fd = signalfd(-1, &let_go, SFD_CLOEXEC), .events = POLLIN};

    while (TEMP_FAILURE_RETRY(poll(watched, argc, -1)) > 0) {
        for (int i = 1; i < argc; i++) {
            if (watched[i].revents & POLLERR)
                errx(1, "the kernel dropped %s", argv[i]);
            if (watched[i].revents)
                serve(receive(watched[i].fd));
        }
        if (watched[0].revents && read(watched[0].fd, &signal_info, sizeof(signal_info)) > 0)
            while (n_readers)
                answer(readers[--n_readers], EIO, NULL, 0);
    }
    return 1;
}
