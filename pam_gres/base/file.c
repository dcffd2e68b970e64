#include "pam_gres/base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_READ 256

static int fail_too_large(const char *path, struct error *error)
{
    return fail(error, EFBIG, "%s is larger than the limit of %zu MiB", path,
                FILE_SIZE_LIMIT >> 20);
}

static int read_to_end(struct pool *pool, int fd, struct file *file, struct error *error)
{
    /* With a byte to spare, so that the end shows. The kernel's own files give no true size. */
    size_t room = (size_t)max_of(file->status.st_size + 1, FIRST_READ);
    char *data = pool_alloc(pool, room + 1, 1);

    for (ssize_t got = 1; data && got; file->size += (size_t)got) {
        if (file->size > FILE_SIZE_LIMIT)
            return fail_too_large(file->path, error);
        if (file->size == room) {
            char *larger = pool_alloc(pool, (room *= 2) + 1, 1);
            if (!larger)
                return fail_memory(error);
            data = memcpy(larger, data, file->size);
        }
        got = TEMP_FAILURE_RETRY(read(fd, data + file->size, room - file->size));
        if (got < 0)
            return fail_errno(error, "cannot read %s", file->path);
    }
    file->data = data;
    return data ? 0 : fail_memory(error);
}

int file_read(struct pool *pool, const char *path, struct file *ret, struct error *error)
{
    struct file file = {.path = path};

    if (!path)
        return fail_memory(error);
    /* O_NONBLOCK, so that a FIFO in the file's place cannot hang a login. */
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &file.status) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (!S_ISREG(file.status.st_mode))
        return fail(error, EINVAL, "%s is not a regular file", path);
    if ((size_t)file.status.st_size > FILE_SIZE_LIMIT)
        return fail_too_large(path, error);

    int r = read_to_end(pool, fd, &file, error);
    if (r >= 0)
        *ret = file;
    return r;
}

static int check_writers(const char *path, const struct stat *status, bool sticky_is_safe,
                         struct error *error)
{
    bool sticky = sticky_is_safe && S_ISDIR(status->st_mode) && (status->st_mode & S_ISVTX);

    if (status->st_uid != 0 && status->st_uid != geteuid())
        return fail(error, EPERM, "%s is not trusted, as root does not own it; run: chown root %s",
                    path, path);
    if ((status->st_mode & (S_IWGRP | S_IWOTH)) && !sticky)
        return fail(error, EPERM, "%s is not trusted, as others can write it; run: chmod go-w %s",
                    path, path);
    return 0;
}

int file_read_trusted(struct pool *pool, const char *path, struct file *ret, struct error *error)
{
    int r = file_read(pool, path, ret, error);
    return r < 0 ? r : check_writers(path, &ret->status, false, error);
}

/* Checks the path and each directory above it, cutting it short as it goes. -ELOOP for a link. */
static int check_upwards(char *path, struct error *error)
{
    struct stat status;

    /* In a sticky directory above, others can add names but cannot replace ours. */
    for (bool above = false; path[0]; above = true) {
        if (lstat(path, &status) < 0)
            return fail_errno(error, "cannot read %s", path);
        if (S_ISLNK(status.st_mode))
            return fail(error, ELOOP, "%s has just become a link", path);
        int r = check_writers(path, &status, above, error);
        if (r < 0)
            return r;
        *strrchr(path, '/') = '\0';
    }
    return 0;
}

int path_check_trusted(const char *path, struct error *error)
{
    char real[PATH_MAX];

    if (!path)
        return fail_memory(error);
    /* Most paths are real already, and resolving one costs as much as checking it. */
    if (*path == '/' && snprintf(real, sizeof(real), "%s", path) < PATH_MAX &&
        check_upwards(real, error) >= 0)
        return 0;
    return realpath(path, real) ? check_upwards(real, error)
                                : fail_errno(error, "cannot read %s", path);
}

const char *file_value(struct pool *pool, const char *path_format, ...)
{
    struct error ignored;
    struct file file;
    va_list args;

    va_start(args, path_format);
    const char *path = pool_vprintf(pool, path_format, args);
    va_end(args);
    if (file_read(pool, path, &file, &ignored) < 0)
        return NULL;
    if (ends_with(file.data, "\n"))
        ((char *)file.data)[strlen(file.data) - 1] = '\0'; /* it was allocated for this call */
    return file.data;
}

uint32_t file_stamp(const struct stat *status)
{
    char identity[96];

    (void)snprintf(identity, sizeof(identity), "%ju %jd %jd.%ld", (uintmax_t)status->st_ino,
                   (intmax_t)status->st_size, (intmax_t)status->st_ctim.tv_sec,
                   status->st_ctim.tv_nsec);
    return hash_text(0, identity);
}

bool file_is_settled(const struct stat *status, struct timespec now)
{
    struct timespec changed = status->st_ctim;
    return changed.tv_sec != now.tv_sec ? changed.tv_sec < now.tv_sec
                                        : changed.tv_nsec < now.tv_nsec;
}

static int write_all(int fd, const char *data)
{
    for (size_t left = strlen(data); left;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, data, left));
        if (written < 0)
            return -1;
        data += written;
        left -= (size_t)written;
    }
    return 0;
}

int file_write(const char *path, const char *data, mode_t mode, struct error *error)
{
    char draft[PATH_MAX];

    if (!path || !data)
        return fail_memory(error);
    /* The dot hides a draft from directory_list(). */
    const char *slash = strrchr(path, '/');
    int directory_length = slash ? (int)(slash - path) + 1 : 0;
    if (snprintf(draft, sizeof(draft), "%.*s.draft-XXXXXX", directory_length, path) >= PATH_MAX)
        return fail(error, ENAMETOOLONG, "cannot write %s: the path is too long", path);

    AUTO_FD int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    if (write_all(fd, data) < 0 || fchmod(fd, mode) < 0 || fsync(fd) < 0 ||
        rename(draft, path) < 0) {
        int r = fail_errno(error, "cannot write %s", path);
        (void)unlink(draft);
        return r;
    }
    return 0;
}

int directory_make(const char *path, struct error *error)
{
    if (!path)
        return fail_memory(error);
    if (mkdir(path, 0755) < 0)
        return errno == EEXIST ? 0 : fail_errno(error, "cannot create %s", path);
    return chmod(path, 0755) < 0 ? fail_errno(error, "cannot create %s", path) : 0;
}

int directory_list(struct pool *pool, const char *path, struct strv *names, struct error *error)
{
    if (!path)
        return fail_memory(error);
    CLEANUP(close_directory) DIR *directory = opendir(path);
    if (!directory)
        return fail_errno(error, "cannot read %s", path);

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        if (entry->d_name[0] != '.' && strv_add(pool, names, pool_strdup(pool, entry->d_name)) < 0)
            return fail_memory(error);
    }
    if (errno)
        return fail_errno(error, "cannot read %s", path);
    strv_sort(names);
    return 0;
}
