#include "launcher/records/lock.h"

#include <fcntl.h>

#include "pam_gres/base/patience.h"

static int take(struct view *view, enum lock lock, uint32_t key, int command)
{
    /* Each lock is one byte of a file that only root can open, so no user can hold one. */
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)key * 4 + lock, .l_len = 1};
    const char *path = state_path(view, "lock");
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0 || TEMP_FAILURE_RETRY(fcntl(fd, command, &range)) < 0)
        return fail_errno(&view->error, "cannot lock %s", path);
    return take_fd(&fd);
}

int lock_take(struct view *view, enum lock lock, uint32_t key)
{
    return take(view, lock, key, F_OFD_SETLKW);
}

int lock_take_by(struct view *view, enum lock lock, uint32_t key, int64_t deadline)
{
    struct patience patience = patience_start(NULL, deadline - monotonic_usec());
    int r;

    while ((r = take(view, lock, key, F_OFD_SETLK)) == -EAGAIN && patience_pause(&patience))
        continue;
    return r;
}
