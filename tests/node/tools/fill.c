/* Leaves a process behind that uses MIB of memory, and prints its pid once it does. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    size_t size = argc == 2 ? strtoul(argv[1], NULL, 10) << 20 : 0;
    int ends[2];
    char done;

    if (!size || pipe(ends) < 0)
        errx(2, "usage: fill MIB");
    pid_t child = fork();
    if (child != 0) {
        (void)close(ends[1]);
        if (read(ends[0], &done, 1) != 1)
            errx(1, "killed while it filled");
        return printf("%d\n", child) < 0;
    }

    int null = open("/dev/null", O_RDWR);
    (void)setsid();
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        (void)dup2(null, fd);
    if (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
             0) == MAP_FAILED ||
        write(ends[1], "", 1) != 1)
        return 1;
    return pause();
}
