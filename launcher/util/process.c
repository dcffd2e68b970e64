#include "launcher/util/process.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define KERNEL_THREAD_FLAG 0x00200000
#define KTHREADD 2

/* Columns of /proc/PID/stat, counted from the state, which follows the name. */
enum {
    STAT_PARENT = 1,
    STAT_TERMINAL = 4,
    STAT_FLAGS = 6,
    STAT_USER_TIME = 11,
    STAT_SYSTEM_TIME = 12,
    STAT_THREADS = 17,
    STAT_STARTED = 19,
    STAT_IGNORED = 30,
};

bool process_parse(const char *stat, struct process *ret)
{
    const char *open = strchr(stat, '('), *close = strrchr(stat, ')');
    long long columns[STAT_IGNORED + 1] = {0};

    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    const char *cursor = close + 3;
    for (size_t i = 1; i < ARRAY_SIZE(columns); i++) {
        char *end;
        columns[i] = strtoll(cursor, &end, 10);
        if (end == cursor && i <= STAT_STARTED)
            return false;
        cursor = end;
    }
    *ret = (struct process){
        .id = {(pid_t)strtol(stat, NULL, 10), columns[STAT_STARTED]},
        .parent = (pid_t)columns[STAT_PARENT],
        .terminal = (dev_t)(uint32_t)columns[STAT_TERMINAL],
        /* The first thread is a zombie from its own exit, while others may run on. */
        .exited = (close[2] == 'Z' || close[2] == 'X') && columns[STAT_THREADS] <= 1,
        .stopped = close[2] == 'T',
        .controls_jobs =
            columns[STAT_IGNORED] >> (SIGTERM - 1) & columns[STAT_IGNORED] >> (SIGTSTP - 1) & 1,
        .kernel_thread = columns[STAT_FLAGS] & KERNEL_THREAD_FLAG,
        .threads = (int)columns[STAT_THREADS],
        .ticks = (int64_t)((uint64_t)columns[STAT_USER_TIME] + (uint64_t)columns[STAT_SYSTEM_TIME]),
    };
    (void)snprintf(ret->name, sizeof(ret->name), "%.*s", (int)(close - open - 1), open + 1);
    make_printable(ret->name);
    return true;
}

int process_load(pid_t pid, struct process *ret)
{
    FATAL_POOL(pool);
    struct error ignored;
    struct file stat;

    int r = file_read(&pool, pool_printf(&pool, "/proc/%d/stat", pid), &stat, &ignored);
    return r < 0 ? r : process_parse(stat.data, ret) ? 0 : -EINVAL;
}

bool process_read(pid_t pid, struct process *ret)
{
    return process_load(pid, ret) >= 0;
}

bool process_alive(struct process_id id)
{
    struct process process;
    int r = process_load(id.pid, &process);

    return r < 0 ? !is_absent(r) : !process.exited && process.id.started == id.started;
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

uid_t process_owner(pid_t pid)
{
    FATAL_POOL(scratch);
    const char *slice =
        after_prefix(or_else(cgroup_of_process(&scratch, pid), ""), "/user.slice/user-");
    int64_t slice_uid;
    uid_t uid = 0;
    bool only;

    /* What a user runs through sudo is that user's, and su from root's login is not root's. */
    if (slice && scan_number(&slice, &slice_uid) && slice_uid > 0 && slice_uid < UINT32_MAX)
        return (uid_t)slice_uid;
    (void)process_uid(pid, &uid, &only);
    return uid;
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

static int process_signal(int pidfd, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

bool process_send(struct process_id id, int signal)
{
    /* Opened first, so that the check is of the very process that gets the signal. */
    AUTO_FD int pidfd = process_open(id.pid);

    return pidfd >= 0 && process_alive(id) && process_signal(pidfd, signal) >= 0;
}

bool process_exists(pid_t pid)
{
    AUTO_FD int pidfd = process_open(pid);

    return pidfd < 0 ? errno != ESRCH : !process_await(pidfd, 0);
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

const char *signal_name(int signal)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[NSIG] = {
        NAMED(HUP),    NAMED(INT),  NAMED(QUIT),   NAMED(ILL),  NAMED(TRAP),  NAMED(ABRT),
        NAMED(BUS),    NAMED(FPE),  NAMED(KILL),   NAMED(USR1), NAMED(SEGV),  NAMED(USR2),
        NAMED(PIPE),   NAMED(ALRM), NAMED(TERM),   NAMED(CHLD), NAMED(CONT),  NAMED(STOP),
        NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),  NAMED(XFSZ),
        NAMED(PROF),   NAMED(POLL), NAMED(VTALRM), NAMED(PWR),  NAMED(WINCH), NAMED(SYS),
#ifdef SIGSTKFLT
        NAMED(STKFLT),
#endif
    };

    return signal > 0 && signal < NSIG ? names[signal] : NULL;
}

int close_descriptors(unsigned first, unsigned last)
{
    return (int)syscall(__NR_close_range, first, last, 0);
}

void pids_add_named(struct pool *pool, struct strv names, struct pids *pids)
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
        pids_add_named(
            pool,
            split(pool, file_value(pool, "/proc/%d/task/%d/children", KTHREADD, KTHREADD), " "),
            &pids);
    pids_sort(&pids);
    return pids;
}

int pids_all(struct pool *pool, struct pids *pids)
{
    struct strv names = {0};
    struct pids listed = {0};
    struct error ignored;

    int r = directory_list(pool, "/proc", &names, &ignored);
    pids_add_named(pool, names, &listed);
    struct pids kernel = kernel_threads(pool);
    EACH (pid, listed.at, listed.n)
        if (!pids_has(&kernel, *pid))
            *PUSH(pool, pids->at, pids->n) = *pid;
    return r;
}

struct strv process_words(struct pool *pool, pid_t pid, const char *file)
{
    struct strv words = {0};
    struct error ignored;
    struct file all;

    if (file_read(pool, pool_printf(pool, "/proc/%d/%s", pid, file), &all, &ignored) >= 0)
        for (const char *word = all.data; word < all.data + all.size; word += strlen(word) + 1)
            strv_add(pool, &words, word);
    return words;
}

static const char *link_of_process(struct pool *pool, pid_t pid, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlink(pool_printf(pool, "/proc/%d/%s", pid, name), target, sizeof(target));

    return length > 0 ? pool_strndup(pool, target, (size_t)length) : NULL;
}

const char *process_program(struct pool *pool, const struct process *process)
{
    pid_t pid = process->id.pid;
    const char *program = link_of_process(pool, pid, "exe"), *gone = " (deleted)";
    struct statx status, named;

    if (!program ||
        statx(AT_FDCWD, pool_printf(pool, "/proc/%d/exe", pid), AT_STATX_DONT_SYNC,
              STATX_BASIC_STATS, &status) < 0 ||
        status.stx_uid != 0 || (status.stx_mode & (S_ISUID | S_IWOTH)))
        return NULL;
    if (ends_with(program, gone) && !status.stx_nlink) /* upgraded while it runs */
        program = pool_strndup(pool, program, strlen(program) - strlen(gone));
    /* In a mount namespace of a user's, any file can have any name. */
    else if (statx(AT_FDCWD, program, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW, STATX_INO, &named) <
                 0 ||
             named.stx_ino != status.stx_ino || named.stx_dev_major != status.stx_dev_major ||
             named.stx_dev_minor != status.stx_dev_minor)
        return NULL;
    return after_prefix(basename(program), process->name) && process_alive(process->id) ? program
                                                                                        : NULL;
}

/* A container's daemon is not this node's. */
static const char *program_of_daemon(struct pool *pool, const struct process *process)
{
    pid_t pid = process->id.pid;
    uid_t uid;
    bool only;

    if (!process_uid(pid, &uid, &only) || uid != 0 ||
        !streq(link_of_process(pool, pid, "ns/pid"), link_of_process(pool, getpid(), "ns/pid")))
        return NULL;
    return process_program(pool, process);
}

struct daemons daemons_named(struct pool *pool, const char *const *names)
{
    struct pids pids = {0};
    struct daemons daemons = {0};
    struct daemon daemon;

    if (geteuid() == 0)
        (void)pids_all(pool, &pids);
    EACH (pid, pids.at, pids.n)
        if (process_read(*pid, &daemon.process) && word_index(names, daemon.process.name) >= 0 &&
            (daemon.program = program_of_daemon(pool, &daemon.process)))
            *PUSH(pool, daemons.at, daemons.n) = daemon;
    return daemons;
}
