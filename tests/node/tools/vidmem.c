/*
 * Takes memory of /dev/nvidiaMINOR from the dmem node's kernel; see ../kernel/vidmem.c.
 * Usage: vidmem MINOR MIB    leaves a process behind that holds that much, and prints its pid
 *        vidmem MINOR        prints how many MiB it can take: one more is refused
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Returns the descriptor that holds the memory, or -1 if it is refused. */
static int take(const char *minor, unsigned long mib)
{
    int fd = open("/dev/vidmem", O_WRONLY | O_CLOEXEC);

    if (fd < 0)
        err(2, "/dev/vidmem, which only SUITE=dmem has");
    if (dprintf(fd, "%s %lu", minor, mib << 20) > 0)
        return fd;
    if (errno != EAGAIN && errno != ENOMEM)
        err(2, "cannot charge GPU %s", minor);
    close(fd);
    return -1;
}

static unsigned long room(const char *minor)
{
    unsigned long most = 0;

    for (unsigned long step = 1 << 20; step; step /= 2) {
        int fd = take(minor, most + step);

        if (fd >= 0 && close(fd) == 0)
            most += step;
    }
    return most;
}

int main(int argc, char **argv)
{
    char gpu[32];

    if (argc != 2 && argc != 3)
        errx(2, "usage: vidmem MINOR [MIB]");
    (void)snprintf(gpu, sizeof(gpu), "/dev/nvidia%s", argv[1]);
    if (open(gpu, O_RDWR | O_CLOEXEC) < 0)
        err(2, "%s", gpu);
    if (argc == 2)
        return printf("%lu\n", room(argv[1])) < 0;
    if (take(argv[1], strtoul(argv[2], NULL, 10)) < 0)
        errx(1, "out of memory");

    (void)signal(SIGHUP, SIG_IGN);
    pid_t child = fork();
    if (child < 0)
        err(2, "fork");
    if (child)
        return printf("%d\n", child) < 0;
    setsid();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    for (;;)
        pause();
}
