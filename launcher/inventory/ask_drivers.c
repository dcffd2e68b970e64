#include "launcher/inventory/ask_drivers.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "launcher/common/rows.h"
#include "launcher/inventory/kfd.h"
#include "launcher/inventory/nvidia.h"
#include "launcher/inventory/nvml.h"
#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/verify.h"

#define CHILD_SECONDS 30
#define LONGEST_ALLOWANCE (5 * USEC_PER_SEC)
#define RETRY_PATIENCE (USEC_PER_SEC / 2)
#define POLL_PAUSE 10000

/* drivers.asked is there from the start of a question until one is answered. */
struct unanswered {
    int64_t since;
};

static const struct field unanswered_fields[] = {FIELD("Since", struct unanswered, since)};
static const struct row_type unanswered_row =
    RECORD_TYPE("Unanswered", 1, struct unanswered, unanswered_fields);

static const char *path_of(struct pool *pool, const char *state, const char *suffix)
{
    return pool_printf(pool, "%s/drivers%s", state, suffix);
}

static bool has_driver(void)
{
    return access("/proc/driver/nvidia", F_OK) == 0 || access("/sys/module/amdgpu", F_OK) == 0 ||
           access("/sys/class/kfd/kfd", F_OK) == 0;
}

/* A driver shows a process in a fence only its own GPUs, and the others would pass for lost. */
static bool sees_every_gpu(void)
{
    glob_t files = {0};
    bool all = geteuid() == 0;

    (void)glob("/dev/{nvidia[0-9]*,dri/renderD*}", GLOB_BRACE, NULL, &files);
    EACH (file, files.gl_pathv, files.gl_pathc)
        all &= device_access(*file) != DEVICE_DENIED;
    globfree(&files);
    return all;
}

static struct drivers load(struct pool *pool, const char *state)
{
    struct drivers drivers;
    struct record record;
    struct error ignored;

    if ((record_load(pool, path_of(pool, state, ".contexts"), &record, &ignored) < 0 &&
         record_load(pool, path_of(pool, state, ""), &record, &ignored) < 0) ||
        drivers_read(&record, &drivers, &ignored) < 0)
        return (struct drivers){0};
    return drivers;
}

static int64_t unanswered_since(const char *state)
{
    FATAL_POOL(pool);
    struct unanswered unanswered;

    return row_load(&pool, path_of(&pool, state, ".asked"), &unanswered_row, &unanswered,
                    &(struct error){0}) < 0
               ? 0
               : unanswered.since;
}

static void drop_contexts(struct drivers *drivers)
{
    drivers->n_contexts = 0;
    EACH (gpu, drivers->gpus, drivers->n_gpus)
        gpu->lists = false;
}

static const char *seal(struct pool *pool, const struct drivers *drivers)
{
    struct text body = {.pool = pool};

    drivers_write(&body, drivers);
    return record_seal(&body);
}

static struct drivers query(struct pool *pool, struct drivers last)
{
    struct drivers drivers = {.asked = monotonic_usec()};
    struct stat status;

    drivers_keep_identities(&last);
    nvidia_query(pool, "", NVML_LIBRARY, &last, &drivers);
    amd_query(pool, "", &drivers);
    drivers.took = monotonic_usec() - drivers.asked;
    /* In a container the drivers give the host's pids, or leave the host's processes out. */
    if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino != FIRST_PID_NAMESPACE)
        drop_contexts(&drivers);
    return drivers;
}

/* Who works on which GPU is for root alone to read, as jobs may be private. */
static int save(struct pool *pool, const char *state, struct drivers drivers)
{
    struct error error;
    int r = file_write(path_of(pool, state, ".contexts"), seal(pool, &drivers), 0600, &error);

    drop_contexts(&drivers);
    return r < 0 ? r : file_write(path_of(pool, state, ""), seal(pool, &drivers), 0644, &error);
}

/* It outlives its parent, and so must keep none of the parent's locks, pipes or connections. */
__attribute__((noreturn)) static void be_child(const char *state, int lock)
{
    FATAL_POOL(pool);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    sigset_t none;

    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        (void)dup2(nothing, fd);
    (void)dup2(lock, STDERR_FILENO + 1);
    (void)close_range(STDERR_FILENO + 2, ~0U, 0);
    (void)setsid();
    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGALRM, SIG_DFL);
    alarm(CHILD_SECONDS);

    if (save(&pool, state, query(&pool, load(&pool, state))) >= 0)
        (void)unlink(path_of(&pool, state, ".asked"));
    _exit(EXIT_SUCCESS);
}

/* Returns the child's pid, or -1 if another child is asking. */
static pid_t start_child(const char *state)
{
    FATAL_POOL(pool);
    AUTO_FD int lock =
        open(path_of(&pool, state, ".lock"), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        return -1;
    if (!unanswered_since(state))
        (void)row_save(&pool, path_of(&pool, state, ".asked"), &unanswered_row,
                       &(struct unanswered){monotonic_usec()}, &(struct error){0});
    pid_t pid = fork();
    if (pid == 0)
        be_child(state, lock);
    return pid;
}

static struct drivers silent(struct pool *pool, struct drivers last, int64_t since)
{
    drivers_keep_identities(&last);
    last.silence = pool_printf(pool, "the GPU driver has not answered for %s",
                               format_duration(pool, (monotonic_usec() - since) / USEC_PER_SEC));
    return last;
}

struct drivers drivers_recall(struct pool *pool, const char *state)
{
    if (!has_driver())
        return (struct drivers){0};

    struct drivers last = load(pool, state);
    int64_t since = unanswered_since(state);

    if (since && monotonic_usec() > since + DRIVER_PATIENCE + min_of(last.took, LONGEST_ALLOWANCE))
        return silent(pool, last, since);
    drivers_keep_identities(&last);
    return last;
}

static const char *query_for_self(void *pool)
{
    struct drivers drivers = query(pool, (struct drivers){0});
    return seal(pool, &drivers);
}

/* For a command that may not write the record, or that runs before there is a place for it. */
static struct drivers ask_privately(struct pool *pool, struct driver_question question)
{
    struct drivers drivers = drivers_recall(pool, question.state);
    int64_t began = monotonic_usec();
    struct record record;
    struct error ignored;
    const char *text;

    if (drivers.n_gpus || drivers.silence)
        return drivers;
    if (child_run(pool, "the driver", query_for_self, pool, began + LONG_DRIVER_PATIENCE, &text,
                  &ignored) < 0 ||
        record_parse(pool, "the driver", text, &record, &ignored) < 0 ||
        drivers_read(&record, &drivers, &ignored) < 0)
        return silent(pool, (struct drivers){0}, began);
    if (sees_every_gpu())
        return drivers;
    drivers.complete = false;
    EACH (gpu, drivers.gpus, drivers.n_gpus)
        gpu->lost = false;
    drivers_keep_identities(&drivers);
    return drivers;
}

static bool will_do(const struct drivers *answer, int64_t called, int64_t max_age)
{
    return answer->asked && answer->asked + (max_age ? answer->took + max_age : 0) >= called;
}

struct drivers drivers_ask(struct pool *pool, struct driver_question question)
{
    int64_t called = monotonic_usec(), least = 0;
    pid_t child = -1;

    if (!has_driver())
        return (struct drivers){0};
    if (!sees_every_gpu() || access(question.state, W_OK) < 0)
        return ask_privately(pool, question);

    for (;; (void)usleep(POLL_PAUSE)) {
        FATAL_POOL(round);
        struct drivers last = load(&round, question.state);
        if (will_do(&last, called, question.max_age))
            break;
        /* After a hang that could be killed, a new child gets a moment to show that it is over. */
        if (child < 0 && (child = start_child(question.state)) > 0)
            least = monotonic_usec() +
                    (question.patience < LONG_DRIVER_PATIENCE ? RETRY_PATIENCE : question.patience);

        int64_t since = unanswered_since(question.state);
        since = since ? since : max_of(called, last.asked + last.took);
        /* Without persistence mode, the first question after a boot starts every GPU. */
        int64_t patience = last.asked ? question.patience + min_of(last.took, LONGEST_ALLOWANCE)
                                      : max_of(question.patience, LONG_DRIVER_PATIENCE);
        if (monotonic_usec() > max_of(since + patience, least))
            return silent(pool, load(pool, question.state), since);
    }
    if (child > 0)
        (void)waitpid(child, NULL, WNOHANG);
    return load(pool, question.state);
}
