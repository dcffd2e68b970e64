#include "launcher/broker/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "launcher/util/memory.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/policy/account.h"

/* A process that keeps forking and exiting is caught by listing the cgroup again. */
#define MOST_LISTINGS 20
#define SCAN_TIME (5 * USEC_PER_SEC)

/* They keep every GPU open and compute on none. The kernel cuts a name at 15 bytes. */
static const char *const monitors[] = {"nvidia-persiste",
                                       "nv-hostengine",
                                       "nv-fabricmanage",
                                       "nvidia-powerd",
                                       "nvidia-cuda-mps",
                                       "nvidia-smi",
                                       "dcgm-exporter",
                                       "nvidia_gpu_expo",
                                       "nvidia-device-p",
                                       "nvtop",
                                       "rocm-smi",
                                       "amd-smi",
                                       "xpumd",
                                       "telegraf",
                                       "netdata",
                                       "Xorg",
                                       "Xwayland",
                                       "gnome-shell",
                                       "systemd",
                                       "systemd-logind",
                                       "slurmd",
                                       "slurmstepd",
                                       "pbs_mom",
                                       "gresd",
                                       NULL};

struct target {
    const char *path;
    struct stat status;
};

struct scan {
    struct pool *pool;
    struct target *targets;
    size_t n_targets;
    int64_t deadline;
};

static struct scan scan_for(struct pool *pool, const struct strv *files)
{
    struct scan scan = {.pool = pool, .deadline = monotonic_usec() + SCAN_TIME};
    struct stat status;

    EACH_STRING (path, *files)
        if (stat(*path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)))
            *PUSH(pool, scan.targets, scan.n_targets) = (struct target){*path, status};
    return scan;
}

static bool is_late(const struct scan *scan)
{
    return monotonic_usec() > scan->deadline;
}

/* Anyone can get an O_PATH descriptor, past the filter; it does not reach the driver. */
static bool is_path_only(const char *task, const char *number)
{
    FATAL_POOL(scratch);
    const char *flags =
        strstr(or_else(file_value(&scratch, "%s/fdinfo/%s", task, number), ""), "flags:");

    return !flags || (strtoul(flags + strlen("flags:"), NULL, 8) & O_PATH);
}

/* By device number, as a container has its own node for the same device. */
static void note_link(const struct scan *scan, const char *task, int directory, const char *name,
                      struct strv *files)
{
    struct statx found;

    /* DONT_SYNC: a file on a dead NFS or FUSE server must not hang the scan. */
    if (statx(directory, name, AT_STATX_DONT_SYNC, STATX_TYPE, &found) < 0)
        return;
    EACH (target, scan->targets, scan->n_targets)
        if ((found.stx_mode & S_IFMT) == (target->status.st_mode & S_IFMT) &&
            makedev(found.stx_rdev_major, found.stx_rdev_minor) == target->status.st_rdev &&
            !is_path_only(task, name))
            strv_add_new(scan->pool, files, target->path);
}

static void note_open(const struct scan *scan, const char *task, struct strv *files)
{
    FATAL_POOL(scratch);
    DIR *directory = opendir(pool_printf(&scratch, "%s/fd", task));

    if (!directory)
        return;
    for (const struct dirent *entry; !is_late(scan) && (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            note_link(scan, task, dirfd(directory), entry->d_name, files);
    (void)closedir(directory);
}

/* A line of maps: range, modes, offset, the file system's major:minor, inode, path. */
static void note_mapping(const struct scan *scan, const char *line, struct strv *files)
{
    char *cursor = strchr(line, ':');

    if (!cursor)
        return;
    const char *start = memrchr(line, ' ', (size_t)(cursor - line));
    unsigned major = (unsigned)strtoul(or_else(start, line), NULL, 16);
    unsigned minor = (unsigned)strtoul(cursor + 1, &cursor, 16);
    ino_t inode = strtoull(cursor, &cursor, 10);
    cursor += strspn(cursor, " ");

    EACH (target, scan->targets, scan->n_targets) {
        const char *rest = after_prefix(cursor, target->path);
        if ((inode == target->status.st_ino && makedev(major, minor) == target->status.st_dev) ||
            streq(rest, "\n") || streq(rest, " (deleted)\n"))
            strv_add_new(scan->pool, files, target->path);
    }
}

static void note_mapped(const struct scan *scan, const char *task, struct strv *files)
{
    FATAL_POOL(scratch);
    FILE *maps = fopen(pool_printf(&scratch, "%s/maps", task), "re");
    char *line = NULL;
    size_t size = 0;

    if (!maps)
        return;
    while (getline(&line, &size, maps) > 0)
        note_mapping(scan, line, files);
    free(line);
    (void)fclose(maps);
}

static bool tasks_share(int what, const char *a, const char *b)
{
    return syscall(SYS_kcmp, strtol(a, NULL, 10), strtol(b, NULL, 10), what, 0, 0) == 0;
}

/* A thread can have descriptors of its own, and the first one can exit and show nothing. */
static struct strv files_held(const struct scan *scan, pid_t pid)
{
    FATAL_POOL(scratch);
    struct strv tasks = names_in(&scratch, "/proc/%d/task", pid), files = {0};

    for (size_t i = 0; i < tasks.n && !is_late(scan); i++) {
        const char *task = pool_printf(&scratch, "/proc/%d/task/%s", pid, tasks.at[i]);
        if (i == 0 || !tasks_share(KCMP_FILES, tasks.at[i - 1], tasks.at[i]))
            note_open(scan, task, &files);
        if (i == 0 || !tasks_share(KCMP_VM, tasks.at[i - 1], tasks.at[i]))
            note_mapped(scan, task, &files);
    }
    return files;
}

static uid_t owner_of(pid_t pid)
{
    FATAL_POOL(scratch);
    const char *slice =
        after_prefix(or_else(cgroup_of_process(&scratch, pid), ""), "/user.slice/user-");
    int64_t slice_uid;
    uid_t uid = 0;
    bool only;

    /* What a user runs through sudo is that user's, and su from root's login is not root's. */
    if (slice && scan_number(&slice, &slice_uid) && slice_uid > 0 && slice_uid < UINT32_MAX)
        return (uid_t)slice_uid;
    (void)process_uid(pid, &uid, &only);
    return uid;
}

struct holders holders_in_cgroup(struct pool *pool, const char *cgroup, const struct strv *files)
{
    return holders_in_cgroup_except(pool, cgroup, &(struct strv){0}, files);
}

struct holders holders_in_cgroup_except(struct pool *pool, const char *cgroup,
                                        const struct strv *except, const struct strv *files)
{
    struct scan scan = scan_for(pool, files);
    struct holders holders = {0};
    struct pids seen = {0};
    bool grew = scan.n_targets;

    for (int round = 0; grew && !holders.n && !is_late(&scan) && round < MOST_LISTINGS; round++) {
        struct pids pids = {0};
        holders.unsure |= !pids_in_cgroup_except(pool, cgroup, except, &pids);
        grew = false;
        EACH (pid, pids.at, pids.n) {
            struct holder holder = {0};
            if (pids_has(&seen, *pid))
                continue;
            grew = true;
            /* Read first: if the pid is reused during the scan, its start time will not match. */
            if (!process_read(*pid, &holder.process))
                continue;
            holder.files = files_held(&scan, *pid);
            holder.uid = holder.files.n ? owner_of(*pid) : 0;
            if (holder.files.n)
                *PUSH(pool, holders.at, holders.n) = holder;
        }
        seen = pids;
        pids_sort(&seen);
    }
    holders.unsure |= grew || is_late(&scan);
    return holders;
}

static struct strv files_beyond_grants(struct pool *pool, const struct census *census, uid_t uid,
                                       const struct strv *files)
{
    struct strv granted = {0}, beyond = {0};

    EACH_GRANT (grant, census)
        if (grant->uid == uid)
            grant_add_files(pool, grant, &granted);
    EACH_STRING (file, *files)
        if (!strv_has(&granted, *file))
            strv_add(pool, &beyond, *file);
    return beyond;
}

struct holders holders_stray(struct pool *pool, const struct node *node,
                             const struct census *census)
{
    struct holders holders = {0};
    struct strv guarded = {0};

    EACH (device, node->devices, node->n_devices)
        strv_add(pool, &guarded, device->path);
    struct scan scan = scan_for(pool, &guarded);
    struct pids pids = scan.n_targets ? pids_all(pool) : (struct pids){0};

    EACH (pid, pids.at, pids.n) {
        struct holder holder = {0};
        struct strv open = {0};
        if (*pid != 1) /* a monitor, with many descriptors */
            note_open(&scan, pool_printf(pool, "/proc/%d", *pid), &open);
        if (!open.n || !process_read(*pid, &holder.process))
            continue;
        holder.uid = owner_of(*pid);
        holder.files = files_beyond_grants(pool, census, holder.uid, &open);
        bool monitor = word_index(monitors, holder.process.name) >= 0 && uid_is_system(holder.uid);
        if (holder.files.n && !monitor)
            *PUSH(pool, holders.at, holders.n) = holder;
    }
    return holders;
}
