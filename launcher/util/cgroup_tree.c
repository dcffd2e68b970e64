#include "launcher/util/cgroup_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define MOST_READS 5 /* a process of another pid namespace is always listed as 0 */
#define KILL_REPEATS 10
#define KILL_PAUSE 20000

int cgroup_children(struct pool *pool, const char *cgroup, struct strv *names)
{
    /* Not directory_list(): a user can start the name of a delegated cgroup with a dot. */
    DIR *directory = opendir(pool_printf(pool, CGROUP_ROOT "%s", cgroup));

    if (!directory)
        return is_absent(-errno) ? 0 : negative_errno();
    for (const struct dirent *entry; (errno = 0, entry = readdir(directory));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strv_add(pool, names, pool_strdup(pool, entry->d_name));
    int r = is_absent(-errno) ? 0 : -errno;
    (void)closedir(directory);
    return r;
}

static int add_members(struct pool *pool, const char *cgroup, struct pids *pids)
{
    struct error ignored;
    struct file file;
    int r;

    for (int reads = 1;; reads++) {
        r = file_read(pool, pool_printf(pool, CGROUP_ROOT "%s/cgroup.procs", cgroup), &file,
                      &ignored);
        struct strv members = split(pool, r < 0 ? NULL : file.data, "\n");
        /* The kernel lists a process that is reaped meanwhile as 0, and may lack its new child. */
        if (strv_has(&members, "0") && reads < MOST_READS)
            continue;
        pids_add_named(pool, members, pids);
        break;
    }
    /* The processes of a threaded cgroup are listed by the domain above it. */
    return is_absent(r) || r == -EOPNOTSUPP ? 0 : r;
}

int pids_in_cgroup(struct pool *pool, const char *cgroup, const struct strv *except,
                   struct pids *pids)
{
    struct strv pending = {0};
    int result = 0;

    strv_add(pool, &pending, cgroup);
    for (size_t i = 0; i < pending.n; i++) {
        const char *current = pending.at[i];
        struct strv children = {0};
        int r = cgroup_children(pool, current, &children);
        r = (int)min_of(r, add_members(pool, current, pids));
        if (children.n && strlen(current) > PATH_MAX - 2 * NAME_MAX) {
            r = -ELOOP;
            children.n = 0;
        }
        result = r < 0 ? r : result;
        EACH_STRING (child, children) {
            const char *path = pool_printf(pool, "%s/%s", current, *child);
            if (!strv_has(except, path))
                strv_add(pool, &pending, path);
        }
    }
    return result;
}

int64_t statistic(const char *table, const char *key)
{
    const char *line = strstr(or_else(table, ""), key), *value = line ? line + strlen(key) : "";
    int64_t number;

    value += strspn(value, " ");
    return scan_number(&value, &number) ? number : 0;
}

int64_t cgroup_memory_in_use(struct pool *pool, const char *cgroup)
{
    const char *table = or_else(file_value(pool, CGROUP_ROOT "%s/memory.stat", cgroup), "");
    int64_t all =
        statistic(or_else(file_value(pool, CGROUP_ROOT "%s/memory.current", cgroup), ""), "");

    return max_of(all - statistic(table, "\nactive_file ") - statistic(table, "\ninactive_file ") -
                      statistic(table, "\nslab_reclaimable "),
                  0);
}

int64_t cgroup_cpu_time(struct pool *pool, const char *cgroup)
{
    return statistic(or_else(file_value(pool, CGROUP_ROOT "%s/cpu.stat", cgroup), ""),
                     "usage_usec ");
}

/* Linux has cgroup.kill from 5.14 on. Frozen processes cannot outrun the signals by forking. */
static bool kill_one_by_one(struct pool *pool, const char *cgroup)
{
    struct pids pids = {0};
    struct process process;

    if (!cgroup_freeze(pool, cgroup, true))
        return false;
    int r = pids_in_cgroup(pool, cgroup, &(struct strv){0}, &pids);
    EACH (pid, pids.at, pids.n)
        if (process_read(*pid, &process) && cgroup_within(cgroup_of_process(pool, *pid), cgroup))
            (void)process_send(process.id, SIGKILL);
    (void)cgroup_freeze(pool, cgroup, false);
    return r >= 0;
}

static bool kill_once(struct pool *pool, const char *cgroup, int kill_file)
{
    return kill_file < 0 ? kill_one_by_one(pool, cgroup) : write(kill_file, "1", 1) == 1;
}

bool cgroup_kill(struct pool *pool, const char *cgroup)
{
    AUTO_FD int fd =
        open(pool_printf(pool, CGROUP_ROOT "%s/cgroup.kill", cgroup), O_WRONLY | O_CLOEXEC);
    bool killed = kill_once(pool, cgroup, fd);

    /* A fork that is under way can slip past one kill. */
    for (int again = 0; killed && again < KILL_REPEATS && cgroup_populated(pool, cgroup); again++)
        if (usleep(KILL_PAUSE) == 0 && !kill_once(pool, cgroup, fd))
            break;
    return killed;
}

bool cgroup_write(struct pool *pool, const char *cgroup, const char *file, const char *value)
{
    /* Without O_NONBLOCK, a lower limit waits for a driver to give memory back. */
    AUTO_FD int fd = open(pool_printf(pool, CGROUP_ROOT "%s/%s", cgroup, file),
                          O_WRONLY | O_NONBLOCK | O_CLOEXEC);

    return fd >= 0 && write(fd, value, strlen(value)) == (ssize_t)strlen(value);
}

bool cgroup_freeze(struct pool *pool, const char *cgroup, bool frozen)
{
    return cgroup_write(pool, cgroup, "cgroup.freeze", frozen ? "1" : "0");
}

bool cgroup_enable(struct pool *pool, const char *cgroup, const char *controller)
{
    for (const char *slash = cgroup; slash; slash = strchr(slash + 1, '/')) {
        const char *parent = pool_strndup(pool, cgroup, (size_t)(slash - cgroup));
        struct strv enabled =
            split(pool, file_value(pool, CGROUP_ROOT "%s/cgroup.subtree_control", parent), " ");
        if (!strv_has(&enabled, controller) && !cgroup_write(pool, parent, "cgroup.subtree_control",
                                                             pool_printf(pool, "+%s", controller)))
            return false;
    }
    return true;
}
