#include "tests/gpu/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_DEVICES 64

struct device devices[MOST_DEVICES], *devices_end;
static int descriptors[MOST_DEVICES];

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
    for (int *fd = descriptors; fd < descriptors + MOST_DEVICES; *fd++ = 0)
        if (*fd > 0)
            (void)close(*fd);
}
