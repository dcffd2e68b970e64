#include "launcher/util/program.h"

#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>

#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/process.h"
#include "pam_gres/base/file.h"
#include "pam_gres/base/quantity.h"

#define LONGEST_EXTENSION (30 * USEC_PER_SEC)
#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const char *program_find(struct pool *pool, const struct toolbox *tools, const char *name)
{
    struct strv directories =
        split(pool, pool_printf(pool, "%s:" SYSTEM_PATH, or_else(tools->path, "")), ":");

    EACH_STRING (directory, directories) {
        const char *path = pool_printf(pool, "%s/%s", *directory, name);
        if (access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

/* The directory counts too: whoever can write it could link to any program that is trusted. */
static int check_trusted(struct pool *pool, const char *path, struct error *error)
{
    int r = geteuid() == 0 ? path_check_trusted(dirname(pool_strdup(pool, path)), error) : 0;

    if (r >= 0 && geteuid() == 0)
        r = path_check_trusted(path, error);
    return r < 0 ? fail_within(error, r, "root will not run %s", path) : 0;
}

/* How long the process has run or waited for a CPU, in microseconds; 0 if the kernel is silent. */
static int64_t time_awake(struct pool *pool, pid_t pid)
{
    struct strv times = split(pool, file_value(pool, "/proc/%d/schedstat", pid), " ");
    int64_t ran = 0, waited = 0;

    if (times.n > 1 && parse_number(times.at[0], INT64_MAX / 2, &ran))
        (void)parse_number(times.at[1], INT64_MAX / 2, &waited);
    return (ran + waited) / 1000;
}

/* On a starved node a program is slow, not hung, so only its time asleep counts. */
static int64_t await_while_busy(struct pool *pool, pid_t pid, int64_t deadline)
{
    AUTO_FD int pidfd = process_open(pid);
    int64_t extended = deadline;

    while (pidfd >= 0 && extended > monotonic_usec() && !process_await(pidfd, extended))
        extended = deadline + min_of(time_awake(pool, pid), LONGEST_EXTENSION);
    return extended;
}

static int spawn(const char *path, const char *const *argv, const char *const *environment,
                 int output, int errors, pid_t *ret)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    int code = posix_spawn(ret, path, &actions, &attributes, (char *const *)argv,
                           (char *const *)environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -code;
}

int program_run(struct pool *pool, const struct toolbox *tools, const char *const *argv,
                struct outcome *ret, struct error *error)
{
    const char *path = program_find(pool, tools, argv[0]);
    const char *environment[6] = {("PATH=" SYSTEM_PATH), "LC_ALL=C", "SLURM_TIME_FORMAT=%s"};
    const char **free_slot = &environment[3];
    AUTO_FD int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_FD int errors = memfd_create("errors", MFD_CLOEXEC);
    pid_t pid;

    if (tools->slurm_conf)
        *free_slot++ = pool_printf(pool, "SLURM_CONF=%s", tools->slurm_conf);
    *free_slot = tools->variable;
    if (!path)
        return fail(error, ENOPKG,
                    "%s is not installed; if it is, name its directory in SchedulerPath=", argv[0]);
    int r = output < 0 || errors < 0 ? fail_errno(error, "cannot run %s", path)
                                     : check_trusted(pool, path, error);
    if (r < 0)
        return r;
    r = spawn(path, argv, environment, output, errors, &pid);
    if (r < 0)
        return fail_result(error, r, "cannot run %s", path);

    r = ret->status =
        child_await(pid, argv[0], await_while_busy(pool, pid, tools->deadline), error);
    if (r >= 0)
        r = child_output(pool, output, argv[0], &ret->output, error);
    return r < 0 ? r : child_output(pool, errors, argv[0], &ret->errors, error);
}

int program_fail(struct pool *pool, const char *name, const struct outcome *outcome,
                 struct error *error)
{
    struct strv lines = split(pool, outcome->errors, "\n");
    struct text words = {.pool = pool};

    /* The first error is the cause; the last line tells what came of it. */
    for (size_t i = 0; i < lines.n; i++)
        if (i + 1 == lines.n || (!words.length && strcasestr(lines.at[i], "error")))
            text_add(&words, "%s%.150s", words.length ? ", then " : ": ", lines.at[i]);
    return fail(error, EIO, "%s exited with status %d%s", name, outcome->status, text_get(&words));
}

int program_output(struct pool *pool, const struct toolbox *tools, const char *const *argv,
                   const char **ret, struct error *error)
{
    struct outcome outcome;
    int r = program_run(pool, tools, argv, &outcome, error);

    if (r < 0)
        return r;
    if (outcome.status)
        return program_fail(pool, argv[0], &outcome, error);
    *ret = outcome.output;
    return 0;
}
