#include "launcher/enforce/lock.h"

#include <fcntl.h>

int lock_take(struct view *view, enum lock lock, uint32_t key)
{
    /* Each lock is one byte of a file that only root can open, so no user can hold one. */
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)key * 4 + lock, .l_len = 1};
    const char *path = state_path(view, "lock");
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0 || TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &range)) < 0)
        return fail_errno(&view->error, "cannot lock %s", path);
    return take_fd(&fd);
}

void gresd_wake(struct view *view)
{
    /* gresd watches for this file being closed after writing. */
    int fd = open(state_path(view, "wake"), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    close_fd(&fd);
}
