#include "launcher/inventory/ask_drivers.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "launcher/common/rows.h"
#include "launcher/inventory/discover.h"
#include "launcher/inventory/kfd.h"
#include "launcher/inventory/nvidia.h"
#include "launcher/util/child.h"
#include "launcher/util/fatal_pool.h"
#include "launcher/util/process.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/verify.h"

#define LONGEST_ALLOWANCE (5 * USEC_PER_SEC)
#define LONGEST_LONG_ALLOWANCE (45 * USEC_PER_SEC)
#define LATE_ANSWER_LIFE (120 * USEC_PER_SEC)
#define RETRY_PATIENCE (USEC_PER_SEC / 2)
#define POLL_PAUSE 10000
#define CHILD_PAUSE (USEC_PER_SEC / 4)

/*
 * drivers.asked is there from the start of a question until one is answered. drivers.doubt has the
 * time since which the cards' health is in doubt.
 */
struct unanswered {
    int64_t since;
    int64_t progressed; /* when a GPU last answered; 0 if none has */
};

static const struct field unanswered_fields[] = {
    FIELD("Since", struct unanswered, since),
    FIELD("Progressed", struct unanswered, progressed),
};
static const struct row_type unanswered_row =
    RECORD_TYPE("Unanswered", 1, struct unanswered, unanswered_fields);

static const char *path_of(struct pool *pool, const char *state, const char *suffix)
{
    return pool_printf(pool, "%s/drivers%s", state, suffix);
}

/* Also true where a driver was, or should be. */
static bool has_driver(const char *state)
{
    FATAL_POOL(pool);

    return access("/proc/driver/nvidia", F_OK) == 0 || access("/sys/module/amdgpu", F_OK) == 0 ||
           access("/sys/class/kfd/kfd", F_OK) == 0 ||
           access(path_of(&pool, state, ""), F_OK) == 0 || nvidia_count_driverless(&pool, "");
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

static struct unanswered unanswered_load(const char *state, const char *suffix)
{
    FATAL_POOL(pool);
    struct unanswered unanswered;

    return row_load(&pool, path_of(&pool, state, suffix), &unanswered_row, &unanswered,
                    &(struct error){0}) < 0
               ? (struct unanswered){0}
               : unanswered;
}

static void unanswered_save(const char *state, const char *suffix, struct unanswered unanswered)
{
    FATAL_POOL(pool);

    (void)row_save(&pool, path_of(&pool, state, suffix), &unanswered_row, &unanswered,
                   &(struct error){0});
}

static bool hangs(struct unanswered unanswered)
{
    return unanswered.since &&
           monotonic_usec() > max_of(unanswered.since, unanswered.progressed) + DRIVER_HANGS_AFTER;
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

static struct drivers query(struct pool *pool, struct drivers last, void (*on_progress)(void))
{
    struct drivers drivers = {.asked = monotonic_usec(), .hardware = discovery_stamp(pool, "")};
    struct stat status;

    drivers_keep_identities(&last);
    nvidia_query(pool, &(struct nvidia_source){"", NVML_LIBRARY, on_progress}, &last, &drivers);
    amd_query(pool, "", &drivers);
    drivers.took = monotonic_usec() - drivers.asked;
    drivers.slowest = max_of(last.slowest, drivers.took);
    EACH (context, drivers.contexts, drivers.n_contexts)
        drivers.was_in_use |= !context->only_draws;
    /* In a container the drivers give the host's pids, or leave the host's processes out. */
    if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino != FIRST_PID_NAMESPACE)
        drop_contexts(&drivers);
    EACH (gpu, drivers.gpus, drivers.n_gpus)
        gpu->has_figures |= gpu->lists;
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

static const char *childs_state;

static void note_progress(void)
{
    struct unanswered unanswered = unanswered_load(childs_state, ".asked");

    alarm(DRIVER_HANGS_AFTER / USEC_PER_SEC);
    if (monotonic_usec() > unanswered.since + DRIVER_PATIENCE)
        unanswered_save(childs_state, ".asked",
                        (struct unanswered){unanswered.since, monotonic_usec()});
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
    (void)close_descriptors(STDERR_FILENO + 2, ~0U);
    (void)setsid();
    sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    (void)signal(SIGALRM, SIG_DFL);
    alarm(DRIVER_HANGS_AFTER / USEC_PER_SEC);
    childs_state = state;

    struct drivers last = load(&pool, state), now = query(&pool, last, note_progress);
    bool is_news = drivers_news(&pool, &now) != drivers_news(&pool, &last) ||
                   hangs(unanswered_load(state, ".asked"));
    if (save(&pool, state, now) < 0)
        _exit(EXIT_FAILURE);
    (void)unlink(path_of(&pool, state, ".asked"));
    if (is_news)
        (void)file_write(pool_printf(&pool, "%s/" DRIVER_NEWS, state), "", 0644,
                         &(struct error){0});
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
    if (!unanswered_load(state, ".asked").since)
        unanswered_save(state, ".asked", (struct unanswered){.since = monotonic_usec()});
    pid_t pid = fork();
    if (pid == 0)
        be_child(state, lock);
    return pid;
}

static struct drivers silent(struct pool *pool, const char *state, struct drivers last,
                             struct unanswered unanswered)
{
    last.hangs = hangs(unanswered);
    last.doubted = unanswered_load(state, ".doubt").since > last.asked;
    last.outdated = last.hardware != discovery_stamp(pool, "");
    last.silence =
        pool_printf(pool, "the GPU driver has not answered for %s%s",
                    format_duration(pool, (monotonic_usec() - unanswered.since) / USEC_PER_SEC),
                    last.hangs ? "" : ", and may still be starting the GPUs");
    drivers_keep_identities(&last);
    return last;
}

/* Without persistence mode, the first question after a boot starts every GPU. */
static int64_t patience_after(const struct drivers *last, int64_t patience)
{
    if (!last->asked)
        return max_of(patience, LONG_DRIVER_PATIENCE);
    if (patience >= LONG_DRIVER_PATIENCE)
        return patience + min_of(last->slowest, LONGEST_LONG_ALLOWANCE);
    /* Nobody waits longer for a driver that will be too late anyway. */
    return patience + (last->took <= LONGEST_ALLOWANCE ? last->took : 0);
}

struct drivers drivers_recall(struct pool *pool, const char *state)
{
    struct drivers last = load(pool, state);
    struct unanswered unanswered = unanswered_load(state, ".asked");

    if (unanswered.since &&
        monotonic_usec() > unanswered.since + patience_after(&last, DRIVER_PATIENCE))
        return silent(pool, state, last, unanswered);
    drivers_keep_identities(&last);
    return last;
}

void drivers_doubt(const char *state)
{
    unanswered_save(state, ".doubt", (struct unanswered){.since = monotonic_usec()});
}

void drivers_forget(struct pool *pool, const char *state)
{
    (void)unlink(path_of(pool, state, ".contexts"));
    (void)unlink(path_of(pool, state, ""));
}

static const char *query_for_self(void *pool)
{
    struct drivers drivers = query(pool, (struct drivers){0}, NULL);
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

    if (drivers.n_gpus || drivers.silence || drivers.fault)
        return drivers;
    if (child_run(pool, "the driver", query_for_self, pool, began + DRIVER_HANGS_AFTER, &text,
                  &ignored) < 0 ||
        record_parse(pool, "the driver", text, &record, &ignored) < 0 ||
        drivers_read(&record, &drivers, &ignored) < 0)
        return silent(pool, question.state, (struct drivers){0},
                      (struct unanswered){.since = began});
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

static bool is_late_and_recent(struct pool *pool, const struct drivers *answer)
{
    return answer->took > DRIVER_PATIENCE &&
           monotonic_usec() < answer->asked + answer->took + LATE_ANSWER_LIFE &&
           answer->hardware == discovery_stamp(pool, "");
}

/* A round waits for our own child, if that is still asking. */
static void pause_for(pid_t child)
{
    AUTO_FD int pidfd = child > 0 ? process_open(child) : -1;

    if (pidfd < 0 || process_await(pidfd, 0))
        (void)usleep(POLL_PAUSE);
    else
        (void)process_await(pidfd, monotonic_usec() + CHILD_PAUSE);
}

/* A long answer is costly to read, so it is read again only once it has been replaced. */
static void reload(struct pool *pool, const char *state, struct drivers *answer, uint32_t *stamp)
{
    FATAL_POOL(brief);
    struct stat status;
    uint32_t now = stat(path_of(&brief, state, ".contexts"), &status) < 0 ? 0 : file_stamp(&status);

    if (!now || now != *stamp)
        *answer = load(pool, state);
    *stamp = now;
}

struct drivers drivers_ask(struct pool *pool, struct driver_question question)
{
    int64_t called = monotonic_usec(), least = 0;
    struct drivers last = {0};
    uint32_t stamp = 0;
    pid_t child = -1;

    if (!has_driver(question.state))
        return (struct drivers){0};
    if (!sees_every_gpu() || access(question.state, W_OK) < 0)
        return ask_privately(pool, question);

    for (;; pause_for(child)) {
        FATAL_POOL(round);
        reload(pool, question.state, &last, &stamp);
        if (will_do(&last, called, question.max_age))
            break;
        /* After a hang that could be killed, a new child gets a moment to show that it is over. */
        if (child < 0 && (child = start_child(question.state)) > 0)
            least = monotonic_usec() +
                    (question.patience < LONG_DRIVER_PATIENCE ? RETRY_PATIENCE : question.patience);

        struct unanswered unanswered = unanswered_load(question.state, ".asked");
        if (!unanswered.since)
            unanswered.since = max_of(called, last.asked + last.took);
        if (monotonic_usec() <= least)
            continue;
        if (question.takes_late && is_late_and_recent(&round, &last) && !hangs(unanswered))
            break;
        if (monotonic_usec() > unanswered.since + patience_after(&last, question.patience))
            return silent(pool, question.state, last, unanswered);
    }
    if (child > 0)
        (void)waitpid(child, NULL, WNOHANG);
    return last;
}
