#include "tests/gpu/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MOST_DEVICES 64

struct device devices[MOST_DEVICES], *devices_end;
static int descriptors[MOST_DEVICES];
bool timing;
long long time_spent;

long long clock_start(void)
{
    struct timespec now = {0};

    if (timing)
        (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

void clock_stop(const long long *started)
{
    time_spent += clock_start() - *started;
}

const char *driver_path(const char *format, ...)
{
    static char path[PATH_MAX];
    const char *directory = getenv("FAKE_GPU");
    int length = snprintf(path, sizeof(path), "%s/", directory ? directory : "/run/fake-gpu");
    va_list args;

    va_start(args, format);
    (void)vsnprintf(path + length, sizeof(path) - length, format, args);
    va_end(args);
    return path;
}

static char *read_text(const char *path, char *text, size_t size)
{
    TIMED;
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return NULL;
    ssize_t length = read(fd, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    (void)close(fd);
    return text;
}

const char *first_line(const char *path)
{
    static char line[256];
    char *rest = read_text(path, line, sizeof(line));

    return strsep(&rest, "\n");
}

static unsigned next_number(char **line)
{
    return *line ? (unsigned)strtoul(strsep(line, " "), NULL, 10) : 0;
}

bool driver_start(void)
{
    static char description[8192];
    char byte[2];

    for (const char *file; (file = first_line(driver_path("hang"))); (void)usleep(100000))
        (void)read_text(file, byte, sizeof(byte));

    char *rest = read_text(driver_path("devices"), description, sizeof(description));
    if (!rest)
        return false;
    for (devices_end = devices; rest && *rest && devices_end < devices + MOST_DEVICES;
         devices_end++) {
        char *line = strsep(&rest, "\n");
        devices_end->kind = strsep(&line, " ");
        devices_end->first = next_number(&line);
        devices_end->second = next_number(&line);
        devices_end->uuid = strsep(&line, " ");
        devices_end->name = line;
    }
    return true;
}

bool device_is(const struct device *device, const char *kind)
{
    return device < devices_end && strcmp(device->kind, kind) == 0;
}

long device_fact(const struct device *gpu, const char *name)
{
    const char *line = first_line(driver_path("%s.%u", name, gpu->first));

    return line && device_is(gpu, "gpu") ? strtol(line, NULL, 10) : -1;
}

bool device_open(const struct device *gpu)
{
    TIMED;
    int *fd = &descriptors[gpu - devices];
    char path[32];

    /* The unit tests have no device files, and must not open real ones. */
    if (getenv("FAKE_GPU"))
        return true;
    (void)snprintf(path, sizeof(path), "/dev/nvidia%u", gpu->first);
    if (*fd <= 0)
        *fd = open(path, O_RDWR | O_CLOEXEC);
    return *fd >= 0 || errno == ENOENT;
}

void devices_close(void)
{
    TIMED;

    for (int *fd = descriptors; fd < descriptors + MOST_DEVICES; *fd++ = 0)
        if (*fd > 0)
            (void)close(*fd);
}

unsigned long long device_size(const struct device *device)
{
    const char *of_slice =
        device_is(device, "slice") ? first_line(driver_path("slice_size")) : NULL;
    long size = of_slice ? strtol(of_slice, NULL, 10) : device_fact(device, "size");

    return (size < 0 ? 81920 : size) * MIB;
}

static struct memory read_allocations(char *lines, unsigned long long account)
{
    struct memory memory = {0};

    for (char *line; (line = strsep(&lines, "\n"));) {
        unsigned long long size = strtoull(line, &line, 10), on = strtoull(line, NULL, 10);
        *(on == MANAGED ? &memory.managed : &memory.allocated) += size;
        memory.charged += on == account ? size : 0;
    }
    return memory;
}

bool context_next(DIR *contexts, const struct device *device, unsigned long long account,
                  struct context *context)
{
    TIMED;

    for (struct dirent *entry; contexts && (entry = readdir(contexts));) {
        char *rest = strchr(entry->d_name, '.'), lines[4096] = "";
        if (!rest || strlen(device->uuid) != (size_t)(rest - entry->d_name) ||
            strncmp(entry->d_name, device->uuid, rest - entry->d_name) != 0)
            continue;

        int fd = openat(dirfd(contexts), entry->d_name, O_RDONLY | O_CLOEXEC);
        bool alive = flock(fd, LOCK_SH | LOCK_NB) < 0;
        bool has_lines = alive && read(fd, lines, sizeof(lines) - 1) > 0;
        (void)close(fd);
        if (!alive)
            continue;
        context->pid = (unsigned)strtoul(rest + 1, &rest, 10);
        context->kind = rest[1];
        context->memory = read_allocations(lines, account);
        if (!has_lines)
            context->memory.allocated = strtoull(rest + 3, NULL, 10) * MIB;
        return true;
    }
    return false;
}

struct memory device_memory(const struct device *device, unsigned long long account)
{
    DIR *contexts = opendir(driver_path("contexts"));
    struct memory sum = {0};

    for (struct context one; context_next(contexts, device, account, &one);) {
        sum.allocated += one.memory.allocated;
        sum.charged += one.memory.charged;
        sum.managed += one.memory.managed;
    }
    if (contexts)
        (void)closedir(contexts);
    return sum;
}

struct limit limit_nearest(const struct device *gpu, const char *cgroup)
{
    char path[PATH_MAX], *rest;
    struct stat status;

    if (!realpath(cgroup, path))
        return (struct limit){.account = NO_ACCOUNT};
    for (; strlen(path) > strlen(CGROUPS) && stat(path, &status) == 0; *strrchr(path, '/') = '\0') {
        struct limit limit = {.account = status.st_ino};
        const char *line = first_line(driver_path("limit.%u.%llu", gpu->first, limit.account));
        if (line) {
            limit.hard = strtoull(line, &rest, 10);
            limit.soft = strtoull(rest, NULL, 10);
            return limit;
        }
    }
    return (struct limit){.account = NO_ACCOUNT};
}

int accounts_lock(void)
{
    int fd = open(driver_path("contexts"), O_RDONLY | O_CLOEXEC);

    (void)flock(fd, LOCK_EX);
    return fd;
}
