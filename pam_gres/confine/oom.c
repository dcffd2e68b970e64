#include "pam_gres/confine/oom.h"

#include <fcntl.h>

#include "pam_gres/confine/cgroup.h"

int oom_choose_first(struct pool *pool, pid_t pid, const char *cgroup, struct error *error)
{
    const char *path = pool_printf(pool, "/proc/%d/oom_score_adj", pid);

    if (!path)
        return fail_memory(error);
    /* Opened first, so that the look at the cgroup is at the very process that is changed. */
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && cgroup && !cgroup_within(cgroup_of_process(pool, pid), cgroup))
        return 0;
    if (fd < 0 || write(fd, "1000", strlen("1000")) < 0)
        return fail_errno(error, "cannot write %s", path);
    return 0;
}
