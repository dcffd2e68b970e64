/* Whole files, read with a size limit and written atomically. */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define FILE_SIZE_LIMIT ((size_t)8 << 20)
#define CGROUP_ROOT "/sys/fs/cgroup"

struct file {
    const char *path;
    const char *data; /* ends with a NUL that `size` does not count */
    size_t size;
    struct stat status;
};

/*
 * Here and below, a NULL path counts as a failed allocation, so that the result of
 * pool_printf() can be passed as it is.
 */
int file_read(struct pool *pool, const char *path, struct file *ret, struct error *error);

/* The same, refusing a file that anyone but root or this process's user can write. */
int file_read_trusted(struct pool *pool, const char *path, struct file *ret, struct error *error);

/* Fails if such a person could replace the path or any directory above it. */
int path_check_trusted(const char *path, struct error *error);

/* A short kernel file without its final newline, or NULL if it cannot be read. */
const char *file_value(struct pool *pool, const char *path_format, ...) PRINTF(2);

/* Changes whenever the file is edited or replaced. */
uint32_t file_stamp(const struct stat *status);

/*
 * Whether the next change is sure to get a later time. Files are dated by the coarse clock, so
 * two changes in one tick look alike. `now` is that clock, read before the status.
 */
bool file_is_settled(const struct stat *status, struct timespec now);

/* Replaces the file in one step: a reader or a crash sees the old content or the new. */
int file_write(const char *path, const char *data, mode_t mode, struct error *error);

/* Creates the directory, readable by everyone whatever the umask, unless it exists. */
int directory_make(const char *path, struct error *error);

/* Appends the names that do not start with a dot, in natural order. */
int directory_list(struct pool *pool, const char *path, struct strv *names, struct error *error);

static inline void close_directory(DIR **directory)
{
    if (*directory)
        (void)closedir(*directory);
}
