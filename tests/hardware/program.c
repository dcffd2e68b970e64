/* A program to watch: what it sees, and which device files it opens and keeps. */
#include "tests/hardware/hardware.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define PATIENCE_MS 60000

static bool is_gpu_file(const char *path)
{
    const char *rest = after_prefix(path, "/dev/nvidia");

    return rest && *rest && !rest[strspn(rest, "0123456789")];
}

static const char *target_of(struct pool *pool, pid_t pid, const char *fd)
{
    char target[PATH_MAX] = "";

    return readlink(pool_printf(pool, "/proc/%d/fd/%s", pid, fd), target, sizeof(target) - 1) < 0
               ? ""
               : pool_strdup(pool, target);
}

__attribute__((noreturn)) static void be_program(struct pool *pool, __typeof__(egl_start) *start,
                                                 const char *cgroup, const char *visible,
                                                 int commands, int answers)
{
    int procs =
        cgroup ? open(pool_printf(pool, "%s/cgroup.procs", cgroup), O_WRONLY | O_CLOEXEC) : -1;
    struct strv devices = {0};
    struct error error;

    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (cgroup && (procs < 0 || write(procs, "0", 1) < 0))
        err(status_if_unfinished(), "cannot enter %s", cgroup);
    /* With CAP_SYS_ADMIN the driver grants what it would refuse to a user. */
    if (cgroup &&
        syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0},
                (struct __user_cap_data_struct[2]){{0}}) < 0)
        err(status_if_unfinished(), "cannot drop the capabilities");
    (void)(visible ? setenv("CUDA_VISIBLE_DEVICES", visible, 1) : unsetenv("CUDA_VISIBLE_DEVICES"));
    int r = start(pool, &devices, &error);
    (void)dprintf(answers, "%s|%s", strv_join(pool, &devices, ","), r < 0 ? error.text : "");

    while (read(commands, &(char){0}, 1) == 1) {
        struct strv fds = names_in(pool, "/proc/self/fd");
        EACH_STRING (fd, fds)
            if (is_gpu_file(target_of(pool, getpid(), *fd)))
                (void)close((int)strtol(*fd, NULL, 10));
        (void)dprintf(answers, "|");
    }
    _exit(0);
}

static char *await_answer(struct pool *pool, int fd)
{
    char answer[4096] = "";

    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS) != 1 ||
        read(fd, answer, sizeof(answer) - 1) <= 0)
        return NULL;
    return pool_strdup(pool, answer);
}

/* inotify also shows a file that is closed again at once, but does not tell who opened it. */
static struct strv read_opens(struct pool *pool, int inotify, const glob_t *files)
{
    struct strv opened = {0};
    struct inotify_event event;

    while (read(inotify, &event, sizeof(event)) == sizeof(event))
        if (event.wd > 0 && (size_t)event.wd <= files->gl_pathc)
            strv_add_new(pool, &opened, pool_strdup(pool, files->gl_pathv[event.wd - 1]));
    return opened;
}

struct program program_start(struct pool *pool, __typeof__(egl_start) *start, const char *cgroup,
                             const char *visible)
{
    AUTO_FD int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int commands[2], answers[2];
    glob_t files = {0};

    (void)glob("/dev/{nvidia[!-]*,nvidia-[!c]*,nvidia-caps*/*,dri/[cr]*}", GLOB_BRACE, NULL,
               &files);
    EACH (file, files.gl_pathv, files.gl_pathc)
        (void)inotify_add_watch(inotify, *file, IN_OPEN);
    if (pipe2(commands, O_CLOEXEC) < 0 || pipe2(answers, O_CLOEXEC) < 0)
        err(status_if_unfinished(), "pipe");

    struct program program = {.pid = fork(), .commands = commands[1], .answers = answers[0]};
    if (program.pid < 0)
        err(status_if_unfinished(), "fork");
    if (program.pid == 0)
        be_program(pool, start, cgroup, visible, commands[0], answers[1]);
    (void)close(commands[0]);
    (void)close(answers[1]);

    char *answer = await_answer(pool, program.answers);
    program.devices = split(pool, strsep(&answer, "|"), ",");
    program.problem = !answer ? NO_ANSWER : *answer ? answer : NULL;
    program.opened = read_opens(pool, inotify, &files);
    globfree(&files);
    return program;
}

struct strv program_files(struct pool *pool, const struct program *program)
{
    struct strv fds = names_in(pool, "/proc/%d/fd", program->pid), files = {0};
    struct strv maps = split(pool, file_value(pool, "/proc/%d/maps", program->pid), "\n");

    EACH_STRING (fd, fds) {
        const char *target = target_of(pool, program->pid, *fd);
        if (after_prefix(target, "/dev/nvidia") || after_prefix(target, "/dev/dri/"))
            strv_add_new(pool, &files, target);
    }
    EACH_STRING (line, maps)
        if (strstr(*line, " /dev/nvidia"))
            strv_add_new(pool, &files, pool_printf(pool, "%s (mapped)", strstr(*line, "/dev/")));
    return files;
}

void program_close_gpus(const struct program *program)
{
    FATAL_POOL(pool);

    if (write(program->commands, "c", 1) == 1)
        (void)await_answer(&pool, program->answers);
}

void program_stop(const struct program *program)
{
    (void)kill(program->pid, SIGKILL);
    (void)waitpid(program->pid, NULL, 0);
    (void)close(program->commands);
    (void)close(program->answers);
}
