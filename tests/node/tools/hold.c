/*
 * Leaves a process behind that holds a file, in a session of its own, and prints its pid.
 * Usage: hold [-m] [-s] [-u] FILE
 *   -m  map the file and close it; of the node's GRES, only the NICs can be mapped
 *   -s  be stubborn: ignore SIGTERM as well as SIGHUP
 *   -u  be unkillable, by reading from a device of fake_driver
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void detach(void)
{
    pid_t child = fork();

    if (child < 0)
        err(1, "fork");
    if (child) {
        (void)dprintf(STDOUT_FILENO, "%d\n", child);
        _exit(0);
    }
    setsid();
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

int main(int argc, char **argv)
{
    bool map = false, stubborn = false, unkillable = false;
    char byte;

    for (int option; (option = getopt(argc, argv, "msu")) != -1;) {
        if (option == '?')
            return 2;
        map |= option == 'm';
        stubborn |= option == 's';
        unkillable |= option == 'u';
    }
    if (optind != argc - 1)
        errx(2, "usage: hold [-m] [-s] [-u] FILE");

    int fd = open(argv[optind], O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        err(1, "%s", argv[optind]);
    if (map && (mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED || close(fd) < 0))
        err(1, "cannot map %s", argv[optind]);

    /* The login may end, and hang up, before the child has left its session. */
    (void)signal(SIGHUP, SIG_IGN);
    (void)signal(SIGTERM, stubborn ? SIG_IGN : SIG_DFL);
    detach();
    if (unkillable)
        return read(fd, &byte, 1) < 0;
    for (;;)
        pause();
}
