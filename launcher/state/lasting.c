#include "launcher/state/lasting.h"

#include <fcntl.h>
#include <systemd/sd-id128.h>

const char *lasting_path(const struct view *view, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *name = pool_vprintf(view->pool, format, args);
    va_end(args);
    return pool_printf(view->pool, "%s/%s", view->lasting, name);
}

/* Or a power cut could undo the change of name. */
static int sync_parent(struct view *view, const char *path)
{
    const char *parent = pool_strndup(view->pool, path, (size_t)(strrchr(path, '/') - path));
    AUTO_FD int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? fail_errno(&view->error, "cannot sync %s", parent) : 0;
}

static int make_directories(struct view *view, const char *path, mode_t mode)
{
    int r = directory_make(view->lasting, &view->error);

    if (r >= 0)
        r = sync_parent(view, view->lasting);
    for (const char *slash = path + strlen(view->lasting);
         r >= 0 && (slash = strchr(slash + 1, '/'));) {
        const char *directory = pool_strndup(view->pool, path, (size_t)(slash - path));
        r = mkdir(directory, mode) < 0 ? (errno == EEXIST ? 0 : -1) : chmod(directory, mode);
        r = r < 0 ? fail_errno(&view->error, "cannot create %s", directory)
                  : sync_parent(view, directory);
    }
    return r;
}

int lasting_save(struct view *view, const char *path, const struct text *body, mode_t mode)
{
    int r = record_save(path, body, &view->error);

    if (r == -ENOENT && (r = make_directories(view, path, mode)) >= 0)
        r = record_save(path, body, &view->error);
    return r < 0 ? r : sync_parent(view, path);
}

int lasting_remove(struct view *view, const char *path)
{
    if (unlink(path) < 0)
        return errno == ENOENT ? 0 : fail_errno(&view->error, "cannot remove %s", path);
    return sync_parent(view, path);
}

const char *boot_id(struct pool *pool)
{
    sd_id128_t boot = SD_ID128_NULL;

    (void)sd_id128_get_boot(&boot);
    return sd_id128_to_string(boot, pool_alloc(pool, SD_ID128_STRING_MAX, 1));
}
