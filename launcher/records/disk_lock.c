#include "launcher/records/disk_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "launcher/util/disk.h"

#define PAUSE 3000

/* The lock file's time is monotonic, and setting it needs no room. */
void disk_lock_renew(int lock)
{
    struct timespec now = {.tv_sec = monotonic_usec() / USEC_PER_SEC + 1};

    (void)futimens(lock, (struct timespec[]){now, now});
}

int disk_lock(struct view *view, const char *file, int64_t patience_usec)
{
    const char *path = state_path(view, pool_printf(view->pool, "%s.lock", file));
    AUTO_FD int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    int64_t began = monotonic_usec();
    struct stat status;

    if (lock < 0)
        return fail_errno(&view->error, "cannot lock %s", path);
    while (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || fstat(lock, &status) < 0)
            return fail_errno(&view->error, "cannot lock %s", path);
        /* A holder that has only just come has yet to set the time. */
        int64_t now = monotonic_usec();
        if (now > began + patience_usec / 4 && now > status.st_mtime * USEC_PER_SEC + patience_usec)
            return fail(&view->error, ETIMEDOUT, "the disk of %s did not answer in time",
                        view->lasting);
        (void)usleep((useconds_t)min_of(PAUSE + (now - began) / 32, USEC_PER_SEC / 20));
    }
    disk_lock_renew(lock);

    int r = directory_try_write(view->pool, view->lasting, patience_usec, &view->error);
    return r < 0 ? r : take_fd(&lock);
}
