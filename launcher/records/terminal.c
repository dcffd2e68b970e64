#include "launcher/records/terminal.h"

#include <fcntl.h>
#include <sys/sysmacros.h>

#include "launcher/state/places.h"
#include "launcher/util/cgroup_tree.h"

enum { CONSOLE_MAJOR = 4, FIRST_SERIAL_MINOR = 64, PTS_MAJOR = 136 };

static const char *terminal_path(struct pool *pool, dev_t terminal)
{
    unsigned number = minor(terminal);

    if (major(terminal) == PTS_MAJOR)
        return pool_printf(pool, "/dev/pts/%u", number);
    if (major(terminal) != CONSOLE_MAJOR)
        return NULL;
    return number < FIRST_SERIAL_MINOR
               ? pool_printf(pool, "/dev/tty%u", number)
               : pool_printf(pool, "/dev/ttyS%u", number - FIRST_SERIAL_MINOR);
}

static bool write_line(const char *path, uid_t owner, const char *line)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    /* A container numbers its own terminals, so the number alone could name someone else's. */
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == owner &&
           write(fd, line, strlen(line)) > 0;
}

static int tell(struct view *view, uid_t uid, const struct strv *cgroups, char *message)
{
    struct pool *pool = view->pool;
    struct strv paths = {0};
    struct pids pids = {0};
    struct process process;
    int reached = 0;

    make_printable(message);
    EACH_STRING (cgroup, *cgroups)
        (void)pids_in_cgroup(pool, *cgroup, &(struct strv){0}, &pids);
    EACH (pid, pids.at, pids.n) {
        const char *path =
            process_read(*pid, &process) ? terminal_path(pool, process.terminal) : NULL;
        if (path)
            strv_add_new(pool, &paths, path);
    }
    EACH_STRING (path, paths)
        reached += write_line(*path, uid, pool_printf(pool, "\r\ngres: %s\r\n", message));
    return reached;
}

int terminals_tell_in(struct view *view, uid_t uid, const struct strv *cgroups, const char *format,
                      ...)
{
    va_list args;

    va_start(args, format);
    char *message = pool_vprintf(view->pool, format, args);
    va_end(args);
    return tell(view, uid, cgroups, message);
}

int terminals_tell(struct view *view, const struct grant *grant, const char *format, ...)
{
    bool to_all = KIND(grant)->outlasts_reboot || KIND(grant)->supervised || grant->left;
    struct places places;
    va_list args;

    va_start(args, format);
    char *message = pool_vprintf(view->pool, format, args);
    va_end(args);
    (void)places_load(view, grant->uid, &places);

    struct strv cgroups = places_cgroups(view->pool, &places, to_all ? NULL : grant->id);
    return tell(view, grant->uid, &cgroups, message);
}
