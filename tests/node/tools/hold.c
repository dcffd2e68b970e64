/*
 * Leaves a process behind that holds a file, in a session of its own, and prints its pid.
 * Usage: hold [-f] [-m] [-p] [-s] [-u] FILE
 *   -f  keep forking and exiting, so that no pid lasts
 *   -p  open only the path, which needs no access to the device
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
    bool forking = false, map = false, path_only = false, stubborn = false, unkillable = false;
    char byte;

    for (int option; (option = getopt(argc, argv, "fmpsu")) != -1;) {
        if (option == '?')
            return 2;
        forking |= option == 'f';
        map |= option == 'm';
        path_only |= option == 'p';
        stubborn |= option == 's';
        unkillable |= option == 'u';
    }
    if (optind != argc - 1)
        errx(2, "usage: hold [-f] [-m] [-p] [-s] [-u] FILE");

    int fd = open(argv[optind], (path_only ? O_PATH : O_RDONLY) | O_CLOEXEC);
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
    while (forking)
        if (fork() > 0)
            _exit(0);
    for (;;)
        pause();
}
