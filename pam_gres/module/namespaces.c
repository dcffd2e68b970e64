/* Takes a login into its job's namespaces, and its runtime directory with it. */
#include "pam_gres/module/login.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/syscall.h>

static int mount_call(const char *target, unsigned long flags)
{
    return (int)syscall(SYS_mount, NULL, target, NULL, flags, NULL);
}

/* logind may have mounted /run/user/UID after the job's namespace was made, which then lacks it. */
static int enter_mounts(struct login *login, int fd)
{
    const char *runtime = pool_printf(&login->pool, "/run/user/%u", login->subject.account.uid);
    struct stat outside, inside;

    if (!runtime)
        return fail_memory(&login->error);
    AUTO_FD int tree = (int)syscall(SYS_open_tree, AT_FDCWD, runtime,
                                    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
    if (tree < 0 ? errno != ENOENT : fstat(tree, &outside) < 0)
        return fail_errno(&login->error, "cannot take %s along", runtime);
    if (setns(fd, CLONE_NEWNS) < 0)
        return fail_errno(&login->error, "cannot enter the job's mount namespace");
    if (tree < 0 || lstat(runtime, &inside) < 0 || inside.st_dev == outside.st_dev)
        return 0;

    /* In a copy, so that the mount goes with the login and reaches nobody else. */
    if (unshare(CLONE_NEWNS) < 0 || mount_call("/", MS_SLAVE | MS_REC) < 0 ||
        syscall(SYS_move_mount, tree, "", AT_FDCWD, runtime, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return fail_errno(&login->error, "cannot mount %s in the job's namespace", runtime);
    return 0;
}

int login_enter_namespaces(struct login *login, const struct stepd *stepd)
{
    /* The user namespace goes last: in it, root has no say over the others. */
    for (int last = 0; last <= 1; last++) {
        EACH (entry, stepd->namespaces, stepd->n_namespaces) {
            if ((entry->type == CLONE_NEWUSER) != last)
                continue;
            int r = entry->type == CLONE_NEWNS ? enter_mounts(login, entry->fd) : 0;
            if (r < 0)
                return r;
            if (entry->type != CLONE_NEWNS && setns(entry->fd, entry->type) < 0)
                return fail_errno(&login->error, "cannot enter a namespace of the job");
        }
    }
    return 0;
}
