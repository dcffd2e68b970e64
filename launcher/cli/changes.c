#include "launcher/cli/changes.h"

#include <poll.h>
#include <sys/inotify.h>

int changes_watch(const char *const *paths)
{
    AUTO_FD int watch = inotify_init1(IN_CLOEXEC);

    /* A record that is replaced or removed loses its link, which is a change of attributes. */
    for (; watch >= 0 && *paths; paths++)
        if (inotify_add_watch(watch, *paths, IN_ATTRIB | IN_MODIFY | IN_DELETE_SELF) < 0 &&
            errno != ENOENT)
            return -1;
    return take_fd(&watch);
}

bool changes_await(int watch, int64_t deadline, const sigset_t *mask)
{
    int64_t left = deadline ? max_of(deadline - monotonic_usec(), 0) : INT64_MAX;

    left = watch < 0 ? min_of(left, USEC_PER_SEC) : left;
    struct timespec limit = {left / USEC_PER_SEC, left % USEC_PER_SEC * 1000};
    return ppoll(&(struct pollfd){watch, POLLIN, 0}, 1, left == INT64_MAX ? NULL : &limit, mask) >=
           0;
}
