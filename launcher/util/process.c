#include "launcher/util/process.h"

#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "launcher/util/memory.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define KERNEL_THREAD_FLAG 0x00200000
#define KTHREADD 2

/* Columns of /proc/PID/stat, counted from the state, which follows the name. */
enum { STAT_PARENT = 1, STAT_TERMINAL = 4, STAT_FLAGS = 6, STAT_THREADS = 17, STAT_STARTED = 19 };

bool process_parse(const char *stat, struct process *ret)
{
    const char *open = strchr(stat, '('), *close = strrchr(stat, ')');
    long long columns[STAT_STARTED + 1] = {0};

    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    const char *cursor = close + 3;
    for (size_t i = 1; i < ARRAY_SIZE(columns); i++) {
        char *end;
        columns[i] = strtoll(cursor, &end, 10);
        if (end == cursor)
            return false;
        cursor = end;
    }
    *ret = (struct process){
        .id = {(pid_t)strtol(stat, NULL, 10), columns[STAT_STARTED]},
        .parent = (pid_t)columns[STAT_PARENT],
        .terminal = (dev_t)(uint32_t)columns[STAT_TERMINAL],
        /* The first thread is a zombie from its own exit, while others may run on. */
        .exited = (close[2] == 'Z' || close[2] == 'X') && columns[STAT_THREADS] <= 1,
        .kernel_thread = columns[STAT_FLAGS] & KERNEL_THREAD_FLAG,
        .threads = (int)columns[STAT_THREADS],
    };
    (void)snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(close - open - 1), open + 1);
    make_printable(ret->name);
    return true;
}

bool process_read(pid_t pid, struct process *ret)
{
    FATAL_POOL(pool);
    const char *stat = file_value(&pool, "/proc/%d/stat", pid);
    return stat && process_parse(stat, ret);
}

bool process_alive(struct process_id id)
{
    struct process process;
    return process_read(id.pid, &process) && !process.exited && process.id.started == id.started;
}

bool process_uid(pid_t pid, uid_t *ret, bool *ret_only)
{
    FATAL_POOL(pool);
    const char *status = file_value(&pool, "/proc/%d/status", pid);
    const char *line = status ? strstr(status, "\nUid:") : NULL;
    int64_t uids[3];

    if (!line)
        return false;
    line += strlen("\nUid:");
    for (size_t i = 0; i < ARRAY_SIZE(uids); i++)
        if (*line++ != '\t' || !scan_number(&line, &uids[i]))
            return false;
    *ret = (uid_t)uids[0];
    *ret_only = uids[0] == uids[1] && uids[0] == uids[2];
    return true;
}

struct idset process_own_affinity(void)
{
    cpu_set_t mask[IDSET_SIZE / CPU_SETSIZE];
    struct idset cpus = {0};

    if (sched_getaffinity(0, sizeof(mask), mask) < 0)
        return cpus;
    for (int cpu = 0; cpu < IDSET_SIZE; cpu++)
        if (CPU_ISSET_S(cpu, sizeof(mask), mask))
            idset_add(&cpus, cpu);
    return cpus;
}

int process_open(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int process_signal(int pidfd, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

bool process_await(int pidfd, int64_t deadline)
{
    struct pollfd watched = {.fd = pidfd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(
               poll(&watched, 1, (int)max_of((deadline - monotonic_usec()) / 1000, 0))) > 0;
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

void pids_sort(struct pids *pids)
{
    if (pids->n)
        qsort(pids->at, pids->n, sizeof(pid_t), compare_pids);
}

bool pids_has(const struct pids *sorted, pid_t pid)
{
    return sorted->n && bsearch(&pid, sorted->at, sorted->n, sizeof(pid_t), compare_pids);
}

static void add_pids(struct pool *pool, struct strv names, struct pids *pids)
{
    int64_t pid;

    EACH_STRING (name, names)
        if (parse_number(*name, INT32_MAX, &pid) && pid)
            *PUSH(pool, pids->at, pids->n) = (pid_t)pid;
}

/* They are most of the processes on a node with many cores. In a container there are none. */
static struct pids kernel_threads(struct pool *pool)
{
    struct pids pids = {0};
    struct process parent;

    if (process_read(KTHREADD, &parent) && parent.kernel_thread)
        add_pids(
            pool,
            split(pool, file_value(pool, "/proc/%d/task/%d/children", KTHREADD, KTHREADD), " "),
            &pids);
    pids_sort(&pids);
    return pids;
}

struct pids pids_all(struct pool *pool)
{
    struct pids listed = {0}, pids = {0};

    add_pids(pool, names_in(pool, "/proc"), &listed);
    struct pids kernel = kernel_threads(pool);
    EACH (pid, listed.at, listed.n)
        if (!pids_has(&kernel, *pid))
            *PUSH(pool, pids.at, pids.n) = *pid;
    return pids;
}

struct strv cgroup_children(struct pool *pool, const char *cgroup)
{
    /* Not names_in(): a user can start the name of a delegated cgroup with a dot. */
    DIR *directory = opendir(pool_printf(pool, CGROUP_ROOT "%s", cgroup));
    struct strv children = {0};

    if (!directory)
        return children;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            strv_add(pool, &children, pool_strdup(pool, entry->d_name));
    (void)closedir(directory);
    return children;
}

bool pids_in_cgroup(struct pool *pool, const char *cgroup, struct pids *pids)
{
    return pids_in_cgroup_except(pool, cgroup, &(struct strv){0}, pids);
}

bool pids_in_cgroup_except(struct pool *pool, const char *cgroup, const struct strv *except,
                           struct pids *pids)
{
    struct strv pending = {0};
    bool complete = true;

    strv_add(pool, &pending, cgroup);
    for (size_t i = 0; i < pending.n; i++) {
        const char *current = pending.at[i];
        struct strv children = cgroup_children(pool, current);
        add_pids(pool, split(pool, file_value(pool, CGROUP_ROOT "%s/cgroup.procs", current), "\n"),
                 pids);
        if (children.n && strlen(current) > PATH_MAX - 2 * NAME_MAX) {
            complete = false;
            continue;
        }
        EACH_STRING (child, children) {
            const char *path = pool_printf(pool, "%s/%s", current, *child);
            if (!strv_has(except, path))
                strv_add(pool, &pending, path);
        }
    }
    return complete;
}
