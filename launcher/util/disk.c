#include "launcher/util/disk.h"

#include <fcntl.h>

#include "launcher/util/child.h"
#include "pam_gres/base/file.h"

static const char *touch(void *path)
{
    return (mkdir(path, 0755) < 0 && errno != EEXIST) || utimensat(AT_FDCWD, path, NULL, 0) < 0
               ? strerror(errno)
               : "";
}

int directory_try_write(struct pool *pool, const char *path, int64_t patience_usec,
                        struct error *error)
{
    const char *problem;
    int r = child_run(pool, pool_printf(pool, "the disk of %s", path), touch, (void *)path,
                      monotonic_usec() + patience_usec, &problem, error);

    return r >= 0 && *problem ? fail(error, EROFS, "cannot write to %s: %s", path, problem) : r;
}
