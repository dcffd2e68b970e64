/*
 * Leaves a CUDA program behind, in a session of its own, and prints its pid. It has every GPU open
 * that it can reach.
 * Usage: gpu_work [-c] [-f] [-l ORDINAL] [-s] [-w] [ORDINAL]
 *   ORDINAL  the device to make a context on; without one it is a monitor
 *   -c  close the GPUs' files afterwards
 *   -f  stay in the foreground
 *   -l  make a context on this device too, at SIGUSR1
 *   -s  be stubborn: ignore SIGTERM as well as SIGHUP
 *   -w  fork a stubborn worker, as a data loader does, and print its pid too
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *library;

static void *symbol(const char *name)
{
    void *found = library ? dlsym(library, name) : NULL;

    if (!found)
        errx(1, "%s", dlerror());
    return found;
}

static void make_context(const char *ordinal)
{
    int (*retain)(void **, int) = symbol("cuDevicePrimaryCtxRetain");

    if (ordinal && retain(&(void *){0}, (int)strtol(ordinal, NULL, 10)) != 0)
        errx(1, "no context on device %s", ordinal);
}

/* The caller reads the output to its end, so it goes on once that is closed. */
static void announce(void)
{
    char pid[16] = "";
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
        err(1, "/proc/self");
    (void)dprintf(STDOUT_FILENO, "%s\n", pid);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

/* The parent exits once the child is ready, or has failed. */
static int detach(void)
{
    int ready[2];

    if (pipe(ready) < 0)
        err(1, "pipe");
    if (fork() != 0) {
        close(ready[1]);
        _exit(read(ready[0], &(char){0}, 1) != 1);
    }
    setsid();
    return ready[1];
}

int main(int argc, char **argv)
{
    bool closes = false, foreground = false, worker = false;
    const char *later = NULL;
    sigset_t wanted;

    for (int option; (option = getopt(argc, argv, "cfl:sw")) != -1;) {
        if (option == '?')
            return 2;
        closes |= option == 'c';
        foreground |= option == 'f';
        worker |= option == 'w';
        later = option == 'l' ? optarg : later;
        if (option == 's')
            (void)signal(SIGTERM, SIG_IGN);
    }
    (void)signal(SIGHUP, SIG_IGN);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);

    int ready = foreground ? -1 : detach();
    library = dlopen("libcuda.so.1", RTLD_NOW);
    int (*init)(unsigned) = symbol("cuInit");
    int (*close_files)(void) = symbol("close_gpu_files");
    if (init(0) != 0)
        errx(1, "CUDA has no device");
    make_context(argv[optind]);
    if (closes)
        close_files();

    int output = dup(STDOUT_FILENO);
    announce();
    pid_t child = worker ? fork() : -1;
    if (child == 0)
        (void)signal(SIGTERM, SIG_IGN);
    if (child > 0)
        (void)dprintf(output, "%d\n", child);
    close(output);
    if (child != 0 && ready >= 0 && write(ready, "", 1) < 0)
        return 1;
    while (sigwait(&wanted, &(int){0}) == 0)
        make_context(later);
    return 1;
}
