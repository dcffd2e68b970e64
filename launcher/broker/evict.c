#include "launcher/broker/evict.h"

#include <signal.h>
#include <syslog.h>

#include "launcher/broker/holders.h"
#include "launcher/broker/systemd.h"
#include "launcher/util/memory.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/grant/journal.h"

/* Freeing a large GPU context after SIGKILL takes seconds. */
#define KILL_PATIENCE (20 * USEC_PER_SEC)
#define FIRST_PAUSE (USEC_PER_SEC / 50)
#define LONGEST_PAUSE (USEC_PER_SEC / 2)

struct progress {
    struct broker *broker;
    const struct eviction *eviction;
    bool killing;     /* the grace is over */
    struct pids told; /* holders that have had this phase's signal */
};

PRINTF(2) static void log_kill(struct progress *progress, const char *format, ...)
{
    const struct grant *grant = progress->eviction->grant;
    struct pool *pool = progress->broker->pool;
    va_list args;

    va_start(args, format);
    const char *what = pool_vprintf(pool, format, args);
    va_end(args);

    struct event event = {.name = "kill",
                          .priority = LOG_NOTICE,
                          .uid = grant->uid,
                          .user = grant->user,
                          .grant = grant,
                          .reason = grant->reason};
    (void)journal_event(pool, &event, "%s of %s at the end of %s %s", what, grant->user,
                        grant_noun(grant), grant->id);
}

/* Worked out for each pass: the user may get the same GPU again meanwhile. */
static struct strv released_files(struct pool *pool, const struct progress *progress)
{
    const struct grant *grant = progress->eviction->grant;
    struct store store = {pool, progress->broker->store.directory};
    struct strv own = {0}, kept = {0}, released = {0};
    struct holdings holdings;
    struct error ignored;

    (void)store_load_holdings(&store, grant->uid, &holdings, &ignored);
    EACH (other, holdings.grants, holdings.n_grants)
        if (other->state != GRANT_ENDING)
            grant_add_files(pool, other, &kept);
    grant_add_files(pool, grant, &own);
    EACH_STRING (file, own)
        if (!strv_has(&kept, *file))
            strv_add(pool, &released, *file);
    return released;
}

static void signal_holder(struct progress *progress, const struct holder *holder)
{
    pid_t pid = holder->process.id.pid;
    bool again = false;

    EACH (told, progress->told.at, progress->told.n)
        again |= *told == pid;
    /* Opened first, so that the check is of the very process that gets the signal. */
    AUTO_FD int pidfd = process_open(pid);
    if (pidfd < 0 || !process_alive(holder->process.id))
        return;
    if (progress->killing)
        (void)process_signal(pidfd, SIGKILL);
    if (again)
        return;
    if (!progress->killing) {
        (void)process_signal(pidfd, SIGTERM);
        (void)process_signal(pidfd, SIGHUP);
        (void)process_signal(pidfd, SIGCONT);
    }
    *PUSH(progress->broker->pool, progress->told.at, progress->told.n) = pid;
    log_kill(progress, "%s process %d (%s), which held %s,",
             progress->killing ? "killed" : "terminated", pid, holder->process.name,
             holder->files.at[0]);
}

/* Returns whether it found a holder, which broker->error then describes. */
static bool signal_holders(struct progress *progress)
{
    const struct grant *grant = progress->eviction->grant;
    FATAL_POOL(pass);

    struct strv files = released_files(&pass, progress);
    struct holders holders =
        holders_in_cgroup(&pass, cgroup_of_user(&pass, grant->uid, NULL), &files);
    EACH (holder, holders.at, holders.n) {
        signal_holder(progress, holder);
        error_set(&progress->broker->error, "process %d (%s) of %s still holds %s after SIGKILL",
                  holder->process.id.pid, holder->process.name, grant->user, holder->files.at[0]);
    }
    return holders.n;
}

static void stop_units(struct progress *progress)
{
    struct broker *broker = progress->broker;

    EACH_STRING (cgroup, progress->eviction->cgroups) {
        const char *unit = strrchr(*cgroup, '/') + 1;
        if (!cgroup_populated(broker->pool, *cgroup))
            continue;
        if ((progress->killing ? systemd_kill(broker, unit) : systemd_stop(broker, unit)) < 0)
            log_problem("%s", broker->error.text);
        else
            log_kill(progress, "%s %s", progress->killing ? "killed" : "stopped", unit);
    }
}

static bool units_linger(const struct eviction *eviction)
{
    FATAL_POOL(pass);

    EACH_STRING (cgroup, eviction->cgroups)
        if (cgroup_populated(&pass, *cgroup))
            return true;
    return false;
}

/* Returns 0 once all is gone; when the time is up, -EBUSY for a holder, else -ETIMEDOUT. */
static int run_phase(struct progress *progress, int64_t patience)
{
    int64_t deadline = monotonic_usec() + patience;

    progress->told = (struct pids){0};
    stop_units(progress);
    for (int64_t pause = FIRST_PAUSE;; pause = min_of(pause * 2, LONGEST_PAUSE)) {
        bool held = progress->eviction->scan && signal_holders(progress);
        if (!held && !units_linger(progress->eviction))
            return 0;
        if (monotonic_usec() >= deadline)
            return held ? -EBUSY : -ETIMEDOUT;
        (void)usleep((useconds_t)pause);
    }
}

int evict(struct broker *broker, const struct eviction *eviction)
{
    struct progress progress = {.broker = broker, .eviction = eviction};

    if (run_phase(&progress, eviction->grace * USEC_PER_SEC) == 0)
        return 0;
    progress.killing = true;
    /* A process that is stuck without a GRES file is no reason to keep the GRES from others. */
    return run_phase(&progress, KILL_PATIENCE) == -EBUSY ? -EBUSY : 0;
}
