/*
 * Leaves a CUDA program behind, in a session of its own, and prints its pid. It has every GPU open
 * that it can reach.
 * Usage: gpu_work [-cfsuwx] [-l ORDINAL] [-m MIB] [-M MIB] [-o FILE] [ORDINAL]
 *   ORDINAL  the device to make a context on; without one it is a monitor
 *   -c  close the GPUs' files afterwards
 *   -f  stay in the foreground
 *   -l  make a context on this device too, at SIGUSR1
 *   -m  allocate this much at the start; if it or the context is refused, the status is 3
 *   -M  allocate this much more at each SIGUSR2, and live on if it is refused
 *   -o  add a line to this file for each SIGUSR2: "allocated" or "refused"
 *   -s  be stubborn: ignore SIGTERM as well as SIGHUP
 *   -u  allocate managed memory
 *   -w  fork a stubborn worker, as a data loader does, and print its pid too
 *   -x  only try: exit once the start has succeeded
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUT_OF_MEMORY 2
#define REFUSED 3
#define ATTACH_GLOBAL 1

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
    int (*set_current)(void *) = symbol("cuCtxSetCurrent");
    void *context = NULL;
    int r = ordinal ? retain(&context, (int)strtol(ordinal, NULL, 10)) : 0;

    if (r == OUT_OF_MEMORY)
        errx(REFUSED, "out of memory for a context on device %s", ordinal);
    if (r != 0 || (context && set_current(context) != 0))
        errx(1, "no context on device %s", ordinal);
}

static bool allocate(const char *mib, bool managed)
{
    int (*plain)(unsigned long long *, size_t) = symbol("cuMemAlloc_v2");
    int (*unified)(unsigned long long *, size_t, unsigned) = symbol("cuMemAllocManaged");
    size_t size = strtoull(mib, NULL, 10) << 20;
    unsigned long long memory;
    int r = managed ? unified(&memory, size, ATTACH_GLOBAL) : plain(&memory, size);

    if (r != 0 && r != OUT_OF_MEMORY)
        errx(1, "cannot allocate %s MiB: error %d", mib, r);
    return r == 0;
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
    int ready[2], status;

    if (pipe(ready) < 0)
        err(1, "pipe");
    if (fork() != 0) {
        close(ready[1]);
        if (read(ready[0], &(char){0}, 1) == 1)
            _exit(0);
        _exit(wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1);
    }
    setsid();
    return ready[1];
}

int main(int argc, char **argv)
{
    const char *given[128] = {0}; /* by the option's letter */
    sigset_t wanted;

    for (int option; (option = getopt(argc, argv, "cfl:m:M:o:suwx")) != -1;) {
        if (option == '?')
            return 2;
        given[option] = optarg ? optarg : "";
    }
    if (given['s'])
        (void)signal(SIGTERM, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    if (given['M'])
        sigaddset(&wanted, SIGUSR2);
    sigprocmask(SIG_BLOCK, &wanted, NULL);

    const char *path = given['o'] ? given['o'] : "/dev/null";
    int outcomes = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (outcomes < 0)
        err(1, "%s", path);
    int ready = given['f'] || given['x'] ? -1 : detach();
    library = dlopen("libcuda.so.1", RTLD_NOW);
    int (*init)(unsigned) = symbol("cuInit");
    int (*close_files)(void) = symbol("close_gpu_files");
    if (init(0) != 0)
        errx(1, "CUDA has no device");
    make_context(argv[optind]);
    if (given['m'] && !allocate(given['m'], given['u']))
        errx(REFUSED, "out of memory for %s MiB", given['m']);
    if (given['x'])
        return 0;
    if (given['c'])
        close_files();

    int output = dup(STDOUT_FILENO);
    announce();
    pid_t child = given['w'] ? fork() : -1;
    if (child == 0)
        (void)signal(SIGTERM, SIG_IGN);
    if (child > 0)
        (void)dprintf(output, "%d\n", child);
    close(output);
    if (child != 0 && ready >= 0 && write(ready, "", 1) < 0)
        return 1;
    for (int got; sigwait(&wanted, &got) == 0;)
        if (got == SIGUSR1)
            make_context(given['l']);
        else if (given['M'])
            (void)dprintf(outcomes, allocate(given['M'], given['u']) ? "allocated\n" : "refused\n");
    return 1;
}
