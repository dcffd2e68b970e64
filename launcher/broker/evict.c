#include "launcher/broker/evict.h"

#include <fcntl.h>
#include <signal.h>
#include <syslog.h>

#include "launcher/broker/holders.h"
#include "launcher/broker/log.h"
#include "launcher/broker/systemd.h"
#include "launcher/util/memory.h"
#include "pam_gres/confine/cgroup.h"

/* Freeing a large GPU context after SIGKILL takes seconds. */
#define KILL_PATIENCE (10 * USEC_PER_SEC)
#define STUCK_PATIENCE (2 * USEC_PER_SEC)
#define FIRST_PAUSE (USEC_PER_SEC / 50)
#define LONGEST_PAUSE (USEC_PER_SEC / 2)

struct progress {
    struct broker *broker;
    const struct eviction *eviction;
    bool killing;     /* the grace is over */
    struct pids told; /* holders that have had this phase's signal */
    int64_t last_new; /* when the newest of them was found */
};

PRINTF(2) static void log_kill(struct progress *progress, const char *format, ...)
{
    const struct grant *grant = progress->eviction->grant;
    struct pool *pool = progress->broker->pool;
    va_list args;

    va_start(args, format);
    const char *what = pool_vprintf(pool, format, args);
    va_end(args);

    struct event event = grant_event(progress->broker, "kill", grant, grant->reason);
    event.priority = LOG_NOTICE;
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
    progress->last_new = again ? progress->last_new : monotonic_usec();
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

/* The user's slice, the scopes of other grants in it, and a Torque job's own scope. */
static struct strv places_to_scan(struct pool *pool, const struct eviction *eviction)
{
    struct strv places = {0};

    if (eviction->scan)
        strv_add(pool, &places, cgroup_of_user(pool, eviction->grant->uid, NULL));
    EACH_STRING (cgroup, eviction->others)
        strv_add(pool, &places, *cgroup);
    EACH_STRING (cgroup, eviction->cgroups)
        if (!after_prefix(*cgroup, "/user.slice/"))
            strv_add(pool, &places, *cgroup);
    return places;
}

/* Work in another grant is ended for a holder that is seen, never for being too quick to see. */
static struct holders scan_place(struct pool *pool, const struct eviction *eviction,
                                 const char *cgroup, const struct strv *files)
{
    struct holders holders = holders_in_cgroup_except(pool, cgroup, &eviction->others, files);

    holders.unsure &= !strv_has(&eviction->others, cgroup);
    return holders;
}

/* Returns -EBUSY for a holder, described in broker->error; -EAGAIN if it may have missed one. */
static int signal_holders(struct progress *progress)
{
    FATAL_POOL(pass);
    struct strv files = released_files(&pass, progress);
    struct strv places = places_to_scan(&pass, progress->eviction);
    int r = 0;

    EACH_STRING (place, places) {
        struct holders holders = scan_place(&pass, progress->eviction, *place, &files);
        r = !r && holders.unsure ? -EAGAIN : r;
        EACH (holder, holders.at, holders.n) {
            signal_holder(progress, holder);
            r = fail(&progress->broker->error, EBUSY,
                     "process %d (%s) of %s still holds %s after SIGKILL", holder->process.id.pid,
                     holder->process.name, progress->eviction->grant->user, holder->files.at[0]);
        }
    }
    return r;
}

/* A holder can outrun signals by forking, but not the kernel's kill of its whole cgroup. */
static void kill_units_that_hide_holders(struct progress *progress)
{
    FATAL_POOL(pass);
    uid_t uid = progress->eviction->grant->uid;
    struct strv units = cgroup_children(&pass, cgroup_of_user(&pass, uid, NULL));
    struct strv files = released_files(&pass, progress);

    EACH_STRING (unit, units) {
        const char *cgroup = cgroup_of_user(&pass, uid, *unit);
        struct holders holders = scan_place(&pass, progress->eviction, cgroup, &files);
        if (!holders.n && !holders.unsure)
            continue;
        AUTO_FD int fd =
            open(pool_printf(&pass, CGROUP_ROOT "%s/cgroup.kill", cgroup), O_WRONLY | O_CLOEXEC);
        if (write(fd, "1", 1) == 1 || systemd_kill(progress->broker, *unit) >= 0)
            log_kill(progress, "killed %s, in which holders did not end,", *unit);
    }
}

/* The user's manager has the same name each time, so by now it may serve a new grant's login. */
static bool is_left_to_stop(struct pool *pool, const struct progress *progress, const char *cgroup)
{
    struct store store = {pool, progress->broker->store.directory};
    struct holdings holdings;
    struct error ignored;

    if (strstr(cgroup, "/user@") &&
        store_load_holdings(&store, progress->eviction->grant->uid, &holdings, &ignored) >= 0 &&
        holdings_count_live(&holdings))
        return false;
    return cgroup_populated(pool, cgroup);
}

static void stop_units(struct progress *progress)
{
    struct broker *broker = progress->broker;

    EACH_STRING (cgroup, progress->eviction->cgroups) {
        const char *unit = strrchr(*cgroup, '/') + 1;
        if (!is_left_to_stop(broker->pool, progress, *cgroup))
            continue;
        if ((progress->killing ? systemd_kill(broker, unit) : systemd_stop(broker, unit)) < 0)
            log_problem("%s", broker->error.text);
        else
            log_kill(progress, "%s %s", progress->killing ? "killed" : "stopped", unit);
    }
}

static bool units_linger(const struct progress *progress)
{
    FATAL_POOL(pass);

    EACH_STRING (cgroup, progress->eviction->cgroups)
        if (is_left_to_stop(&pass, progress, *cgroup))
            return true;
    return false;
}

/* Returns 0 once all is gone; when the time is up, as signal_holders(), or else -ETIMEDOUT. */
static int run_phase(struct progress *progress, int64_t patience)
{
    int64_t deadline = monotonic_usec() + patience;

    stop_units(progress);
    for (int64_t pause = FIRST_PAUSE;; pause = min_of(pause * 2, LONGEST_PAUSE)) {
        int r = signal_holders(progress);
        if (r == 0 && !units_linger(progress))
            return 0;
        if (monotonic_usec() >= deadline)
            return r < 0 ? r : -ETIMEDOUT;
        (void)usleep((useconds_t)pause);
    }
}

int evict(struct broker *broker, const struct eviction *eviction)
{
    struct progress progress = {.broker = broker, .eviction = eviction};
    /* A hook that has waited out another's attempt has no time for a whole one of its own. */
    bool again = eviction->grant->stuck;
    int64_t patience = again ? STUCK_PATIENCE : KILL_PATIENCE;

    if (run_phase(&progress, again ? 0 : eviction->grace * USEC_PER_SEC) == 0)
        return 0;
    progress = (struct progress){.broker = broker, .eviction = eviction, .killing = true};
    int r = run_phase(&progress, patience);
    if (r == -EBUSY || r == -EAGAIN) {
        /* Killing its unit would not end one that is stuck in a driver, only its neighbours. */
        if (eviction->scan && (r == -EAGAIN || progress.last_new > monotonic_usec() - patience / 2))
            kill_units_that_hide_holders(&progress);
        r = run_phase(&progress, patience);
    }
    if (r == -EAGAIN)
        return fail(&broker->error, EAGAIN, "the processes of %s could not all be searched",
                    eviction->grant->user);
    /* A process that is stuck without a GRES file is no reason to keep the GRES from others. */
    return r == -ETIMEDOUT ? 0 : r;
}
