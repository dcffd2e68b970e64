/* Leaves a process behind that has COUNT descriptors of /dev/null, and prints its pid. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    rlim_t count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
    struct rlimit limit;

    if (!count)
        errx(2, "usage: hoard COUNT");
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) < 0)
        err(1, "cannot prepare");
    while (count--)
        if (dup(null) < 0)
            err(1, "dup");

    pid_t child = fork();
    if (child != 0)
        return child < 0 || printf("%d\n", child) < 0;
    (void)setsid();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        (void)dup2(null, fd);
    return pause();
}
