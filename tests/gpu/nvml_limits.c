/*
 * The stand-in NVML's limits on a cgroup's memory. They follow memacct.c of driver 615 on a kernel
 * without the dmem controller. cuda.c enforces them.
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "tests/gpu/driver.h"
#include "tests/gpu/nvml.h"

#define NO_LIMIT (~0ULL)

struct setting {
    const char *cgroup;
    unsigned long long soft, hard;
};

struct reading {
    const char *cgroup;
    unsigned long long soft, hard, used;
};

/* To the driver, uid 0 is not enough. */
static bool is_administrator(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective & 1U << CAP_SYS_ADMIN;
}

static int check_call(const struct device *gpu, const char *cgroup)
{
    const char *mode = first_line(driver_path("limits"));
    struct statfs filesystem;

    if (!cgroup)
        return INVALID;
    if (!device_is(gpu, "gpu") || gpu->second || !mode || strcmp(mode, "0") == 0)
        return NOT_SUPPORTED;
    if (statfs(cgroup, &filesystem) < 0)
        return OPERATING_SYSTEM;
    return filesystem.f_type == CGROUP2_SUPER_MAGIC ? SUCCESS : INVALID;
}

static bool save(const struct device *gpu, struct limit limit)
{
    char draft[256];

    (void)snprintf(draft, sizeof(draft), "%s", driver_path("draft"));
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    bool saved = fchmod(fd, 0644) == 0 && dprintf(fd, "%llu %llu\n", limit.hard, limit.soft) > 0 &&
                 rename(draft, driver_path("limit.%u.%llu", gpu->first, limit.account)) == 0;

    (void)close(fd);
    return saved;
}

/*
 * Nothing checks that the cgroup has the misc controller. A new account starts empty, whatever its
 * processes have. Clearing a limit keeps the account, which still hides the limits above it.
 */
static int set_limits(const struct device *gpu, const struct setting *setting)
{
    struct stat cgroup, root;
    int r = setting ? check_call(gpu, setting->cgroup) : INVALID;

    if (r != SUCCESS)
        return r;
    if (setting->soft > setting->hard ||
        (setting->hard != NO_LIMIT && setting->hard > device_size(gpu)))
        return INVALID;
    if (!is_administrator())
        return NO_PERMISSION;
    if (stat(setting->cgroup, &cgroup) < 0 || stat(CGROUPS, &root) < 0)
        return OPERATING_SYSTEM;
    if (cgroup.st_ino == root.st_ino)
        return NOT_SUPPORTED;

    int turn = accounts_lock();
    bool taken = device_memory(gpu, cgroup.st_ino).charged <= setting->hard &&
                 save(gpu, (struct limit){cgroup.st_ino, setting->hard, setting->soft});
    (void)close(turn);
    return taken ? SUCCESS : UNKNOWN;
}

static int get_limits(const struct device *gpu, struct reading *reading)
{
    int r = reading ? check_call(gpu, reading->cgroup) : INVALID;

    if (r != SUCCESS)
        return r;
    struct limit limit = limit_nearest(gpu, reading->cgroup);
    if (limit.account == NO_ACCOUNT)
        return NOT_SUPPORTED;
    *reading = (struct reading){reading->cgroup, limit.soft, limit.hard,
                                device_memory(gpu, limit.account).charged};
    return SUCCESS;
}

/* dlsym() returns what a symbol's resolver does, so one library can also be an older release. */
#define IN_NEW_RELEASES(symbol, function) \
    __attribute__((used)) static __typeof__(function) *find_##function(void) \
    { \
        return first_line(driver_path("limits")) ? function : NULL; \
    } \
    __typeof__(function) symbol __attribute__((ifunc("find_" #function)))

IN_NEW_RELEASES(nvmlDeviceSetMemoryLimits_v1, set_limits);
IN_NEW_RELEASES(nvmlDeviceGetMemoryLimits_v1, get_limits);
