#include "launcher/holders/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"

static void add_sought(struct search *search, const char *path, const struct stat *status)
{
    EACH (file, search->files, search->n_files)
        if (streq(file->path, path) && file->status.st_rdev == status->st_rdev)
            return;
    *PUSH(search->pool, search->files, search->n_files) = (struct sought_file){path, *status};
}

void search_add_number(struct search *search, const struct device *device)
{
    int64_t major, minor;

    if (!device || !device->number)
        return;
    const char *cursor = basename(device->number);
    if (scan_number(&cursor, &major) && parse_number(after_prefix(cursor, ":"), UINT32_MAX, &minor))
        add_sought(search, device->path,
                   &(struct stat){.st_mode = after_prefix(device->number, "/dev/block/") ? S_IFBLK
                                                                                         : S_IFCHR,
                                  .st_rdev = makedev((unsigned)major, (unsigned)minor)});
}

void search_add_file(struct search *search, const struct node *node, const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        search->problem = errno == ENOENT || errno == ENOTDIR ? search->problem : negative_errno();
    else if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        add_sought(search, path, &status);
    search_add_number(search, node_find_device(node, path));
}

static int unless_absent(int result)
{
    return is_absent(result) ? 0 : result;
}

/*
 * Ignores O_PATH descriptors: anyone can get one past the filter, but it cannot reach the driver.
 */
static int note_unless_path_only(const struct search *search, const char *task, const char *number,
                                 const char *path, struct strv *files)
{
    FATAL_POOL(scratch);
    struct error ignored;
    struct file info;

    int r =
        file_read(&scratch, pool_printf(&scratch, "%s/fdinfo/%s", task, number), &info, &ignored);
    const char *flags = r < 0 ? NULL : strstr(info.data, "flags:");
    if (flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_PATH))
        strv_add_new(search->pool, files, path);
    return unless_absent(r);
}

/*
 * FUSE and NFS refuse even root the status of some files. Such files are not devices, so the
 * failure counts only for a path in /dev.
 */
static int judge_by_name(int directory, const char *number, int failure)
{
    char start[sizeof("/dev/shm/")] = "";

    if (readlinkat(directory, number, start, sizeof(start) - 1) < 0)
        return unless_absent(negative_errno());
    return after_prefix(start, "/dev/") && !streq(start, "/dev/shm/") ? unless_absent(failure) : 0;
}

/* Compares device numbers, as a container has its own node for the same device. */
static int note_descriptor(const struct search *search, const char *task, int directory,
                           const char *number, struct strv *files)
{
    struct statx found;
    int r = 0;

    /* DONT_SYNC: a file on a dead NFS or FUSE server must not hang the search. */
    if (statx(directory, number, AT_STATX_DONT_SYNC, STATX_TYPE, &found) < 0)
        return judge_by_name(directory, number, negative_errno());
    EACH (file, search->files, search->n_files)
        if (r >= 0 && (found.stx_mode & S_IFMT) == (file->status.st_mode & S_IFMT) &&
            makedev(found.stx_rdev_major, found.stx_rdev_minor) == file->status.st_rdev)
            r = note_unless_path_only(search, task, number, file->path, files);
    return r;
}

static int note_descriptors(const struct search *search, const char *task, size_t most,
                            struct strv *files)
{
    FATAL_POOL(scratch);
    DIR *directory = opendir(pool_printf(&scratch, "%s/fd", task));
    int r = 0, unread = 0;

    if (!directory)
        return unless_absent(negative_errno());
    for (size_t count = 0; r >= 0; count++) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            r = unless_absent(-errno);
            break;
        }
        if (count > most || (count % 64 == 0 && monotonic_usec() > search->deadline))
            r = count > most ? -E2BIG : -ETIMEDOUT;
        else if (entry->d_name[0] != '.')
            unread = (int)min_of(
                unread, note_descriptor(search, task, dirfd(directory), entry->d_name, files));
    }
    (void)closedir(directory);
    return r < 0 ? r : unread;
}

/* A line of maps: range, modes, offset, the file system's major:minor, inode, path. */
static void note_mapping(const struct search *search, const char *line, struct strv *files)
{
    char *cursor = strchr(line, ':');

    if (!cursor)
        return;
    const char *start = memrchr(line, ' ', (size_t)(cursor - line));
    unsigned major = (unsigned)strtoul(or_else(start, line), NULL, 16);
    unsigned minor = (unsigned)strtoul(cursor + 1, &cursor, 16);
    ino_t inode = strtoull(cursor, &cursor, 10);
    cursor += strspn(cursor, " ");

    EACH (file, search->files, search->n_files) {
        const char *rest = after_prefix(cursor, file->path);
        if ((inode && inode == file->status.st_ino &&
             makedev(major, minor) == file->status.st_dev) ||
            streq(rest, "\n") || streq(rest, " (deleted)\n"))
            strv_add_new(search->pool, files, file->path);
    }
}

static int note_mappings(const struct search *search, const char *task, struct strv *files)
{
    FATAL_POOL(scratch);
    FILE *maps = fopen(pool_printf(&scratch, "%s/maps", task), "re");
    char *line = NULL;
    size_t size = 0;

    if (!maps)
        return unless_absent(negative_errno());
    while (getline(&line, &size, maps) > 0)
        note_mapping(search, line, files);
    int r = feof(maps) ? 0 : unless_absent(negative_errno());
    free(line);
    (void)fclose(maps);
    return r;
}

static bool tasks_share(int what, const char *a, const char *b)
{
    return syscall(SYS_kcmp, strtol(a, NULL, 10), strtol(b, NULL, 10), what, 0, 0) == 0;
}

int search_process(const struct search *search, pid_t pid, struct depth depth, struct strv *files)
{
    FATAL_POOL(scratch);
    const char *process = pool_printf(&scratch, "/proc/%d", pid);
    struct strv tasks = {0};
    struct error ignored;

    if (!depth.mappings_and_threads)
        return note_descriptors(search, process, depth.most_descriptors, files);

    /* A thread can have its own descriptors, and the first thread shows none once it exits. */
    int r = directory_list(&scratch, pool_printf(&scratch, "%s/task", process), &tasks, &ignored);
    for (size_t i = 0; r >= 0 && i < tasks.n; i++) {
        const char *task = pool_printf(&scratch, "%s/task/%s", process, tasks.at[i]);
        if (i == 0 || !tasks_share(KCMP_VM, tasks.at[i - 1], tasks.at[i]))
            r = note_mappings(search, task, files);
        if (r >= 0 && (i == 0 || !tasks_share(KCMP_FILES, tasks.at[i - 1], tasks.at[i])))
            r = note_descriptors(search, task, depth.most_descriptors, files);
    }
    return unless_absent(r);
}
