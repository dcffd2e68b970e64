#include "launcher/cli/site.h"

#include <fcntl.h>
#include <libgen.h>

#include "launcher/util/child.h"

#define SITE_PATIENCE (20 * USEC_PER_SEC)

static const char *touch_directory(void *path)
{
    AUTO_FD int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statx status;

    /* A network file system could else answer from its cache. */
    return fd < 0 || statx(fd, ".", AT_STATX_FORCE_SYNC, STATX_MODE, &status) < 0 ? strerror(errno)
                                                                                  : "";
}

/* In a child, as the run has its GPU meanwhile. */
static int reach(struct cli *cli, const char *what, const char *path)
{
    const char *name = pool_printf(cli->pool, "%s %s", what, path), *problem;
    int r = child_run(cli->pool, name, touch_directory, (void *)path,
                      monotonic_usec() + SITE_PATIENCE, &problem, &cli->error);

    return r >= 0 && *problem ? fail(&cli->error, ENOENT, "cannot reach %s: %s", name, problem) : r;
}

static enum run_fault redirect_to_log(struct cli *cli, const char *path)
{
    AUTO_FD int fd =
        open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW, 0600);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || fcntl(fd, F_SETFL, O_APPEND) < 0) {
        (void)fail_errno(&cli->error, "cannot write its log %s", path);
        /* If the file cannot be made, neither can those of the runs like it. */
        return lstat(path, &status) < 0 ? FAULT_OF_SITE : FAULT_OF_RUN;
    }
    /* In a shared directory, someone else may have made the file first. */
    if (status.st_uid != getuid() && !(S_ISCHR(status.st_mode) && status.st_uid == 0)) {
        error_set(&cli->error, "its log %s is another user's file", path);
        return FAULT_OF_RUN;
    }
    if (S_ISREG(status.st_mode))
        (void)fchmod(fd, status.st_mode & S_IRWXU);
    if (dup2(fd, STDOUT_FILENO) >= 0 && dup2(fd, STDERR_FILENO) >= 0)
        return NO_FAULT;
    (void)fail_errno(&cli->error, "cannot write its log %s", path);
    return FAULT_OF_RUN;
}

enum run_fault site_enter(struct cli *cli, const char *directory, const char *log)
{
    int r = reach(cli, "its directory", directory);

    if (r >= 0)
        r = reach(cli, "its log's directory", dirname(pool_strdup(cli->pool, log)));
    if (r >= 0 && chdir(directory) < 0)
        r = fail_errno(&cli->error, "cannot enter its directory %s", directory);
    return r < 0 ? FAULT_OF_SITE : redirect_to_log(cli, log);
}
