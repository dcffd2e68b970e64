/*
 * Prints what the kernel lets this process do, as one line of JSON. It shares no code with the
 * product, so that it can judge it.
 * Usage: probe [FILE...]    The files are tried beside the node's usual devices.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEVICES "/dev/{nvidia[0-9]*,nvidia-caps/*,nic*,nvidiactl,nvidia-uvm,fuse,dri/[cr]*}"

static void print_string(const char *text)
{
    putchar('"');
    for (; *text; text++)
        printf((unsigned char)*text < ' ' || strchr("\"\\", *text) ? "\\u%04x" : "%c", *text);
    putchar('"');
}

/* glibc 2.31 has no strerrorname_np(). */
static const char *name_of(int error)
{
    return error == EPERM    ? "EPERM"
           : error == EACCES ? "EACCES"
           : error == ENOENT ? "ENOENT"
                             : strerror(error);
}

static void print_verdict(const char *path, const char *separator)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    const char *verdict = fd < 0 ? name_of(errno) : "open";

    if (fd >= 0)
        close(fd);
    printf("%s", separator);
    print_string(path);
    printf(":\"%s\"", verdict);
}

static void print_devices(char **extra)
{
    glob_t found = {0};

    printf("\"devices\":{");
    print_verdict("/dev/null", "");
    (void)glob(DEVICES, GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        print_verdict(found.gl_pathv[i], ",");
    for (; *extra; extra++)
        print_verdict(*extra, ",");
    printf("},");
    globfree(&found);
}

static void print_cpus(const char *key)
{
    const char *separator = "";
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    (void)sched_getaffinity(0, sizeof(cpus), &cpus);
    printf("\"%s\":[", key);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cpus)) {
            printf("%s%d", separator, cpu);
            separator = ",";
        }
    }
    printf("],");
}

static void read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");

    if (!file || !fgets(line, size, file))
        line[0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    if (file)
        (void)fclose(file);
}

/* The memory limit is the lowest on the way up, or 0. */
static void print_cgroup(void)
{
    char entry[PATH_MAX] = "", path[2 * PATH_MAX], value[32];
    char *cgroup = entry + strlen("0::");
    long long lowest = 0;

    read_line("/proc/self/cgroup", entry, sizeof(entry));
    printf("\"cgroup\":");
    print_string(cgroup);
    for (char *slash; (slash = strrchr(cgroup, '/')); *slash = '\0') {
        (void)snprintf(path, sizeof(path), "/sys/fs/cgroup%s/memory.max", cgroup);
        read_line(path, value, sizeof(value));
        long long limit = strtoll(value, NULL, 10);
        if (limit && (!lowest || limit < lowest))
            lowest = limit;
    }
    printf(",\"memory\":%lld,", lowest);
}

int main(int argc, char **argv)
{
    static char buffer[1 << 16]; /* one write, so that probes which share an output do not mix */
    cpu_set_t all;

    (void)setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
    printf("{\"probe\":%d,\"uid\":%u,", getpid(), getuid());
    print_devices(argv + (argc > 0));
    print_cgroup();
    print_cpus("cpus");
    /* What taskset would get if it asked for every CPU. */
    memset(&all, 0xff, sizeof(all));
    (void)sched_setaffinity(0, sizeof(all), &all);
    print_cpus("widest");
    printf("\"env\":[");
    for (char **entry = environ; *entry; entry++) {
        printf("%s", entry == environ ? "" : ",");
        print_string(*entry);
    }
    printf("]}\n");
    return 0;
}
