#include "launcher/ending/evict.h"

#include <signal.h>
#include <syslog.h>

#include "launcher/ending/holders_to_end.h"
#include "launcher/ending/leavers.h"
#include "launcher/holders/desktops.h"
#include "launcher/holders/strays.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/systemd.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/containers.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

/* Freeing a large GPU context after SIGKILL takes seconds. */
#define KILL_PATIENCE (10 * USEC_PER_SEC)
#define STUCK_PATIENCE (2 * USEC_PER_SEC)
#define LONGEST_WAIT 60                  /* seconds; a longer grace is waited out ... */
#define PART_OF_WAIT (10 * USEC_PER_SEC) /* ... by one attempt after another */
#define FIRST_PAUSE (USEC_PER_SEC / 50)
#define LONGEST_PAUSE (USEC_PER_SEC / 2)

struct progress {
    struct view *view;
    const struct grant *grant;
    const struct end_plan *plan;
    bool killing;           /* the grace is over */
    bool resumed;           /* an earlier attempt has sent SIGTERM */
    struct pids told;       /* holders that have had this phase's signal */
    bool cut_off;           /* the last search did not finish */
    int64_t last_new;       /* when the newest holder in `told` was found */
    struct strv containers; /* the cgroups of containers with a holder; each ends as a whole */
};

PRINTF(2) static void log_kill(struct progress *progress, const char *format, ...)
{
    const struct grant *grant = progress->grant;
    struct pool *pool = progress->view->pool;
    va_list args;

    va_start(args, format);
    const char *what = pool_vprintf(pool, format, args);
    va_end(args);

    struct event event = grant_event(progress->view, "kill", grant, grant->reason);
    event.priority = LOG_NOTICE;
    (void)journal_event(pool, &event, "%s of %s at the end of %s %s", what, grant->user,
                        grant_noun(grant), grant_name(grant));
}

/* A second SIGTERM would interrupt a handler that is saving. */
static bool has_had_sigterm(const struct progress *progress, pid_t pid)
{
    FATAL_POOL(pool);
    const char *cgroup = cgroup_of_process(&pool, pid);

    return cgroup_is_among(cgroup, &progress->plan->commands) ||
           cgroup_is_among(cgroup, &progress->containers);
}

/*
 * The whole container ends: without the holder it would only fail, or keep restarting the holder.
 */
static void terminate_container_of(struct progress *progress, pid_t pid)
{
    struct pool *pool = progress->view->pool;
    struct container container;
    struct process process;
    struct pids pids = {0};

    if (!container_of_cgroup(pool, cgroup_of_process(pool, pid), &container) ||
        strv_has(&progress->containers, container.cgroup))
        return;
    strv_add(pool, &progress->containers, container.cgroup);
    if (progress->killing || progress->resumed)
        return;
    (void)pids_in_cgroup(pool, container.cgroup, &(struct strv){0}, &pids);
    EACH (member, pids.at, pids.n)
        if (process_read(*member, &process) &&
            cgroup_within(cgroup_of_process(pool, *member), container.cgroup) &&
            process_send(process.id, SIGTERM))
            (void)process_send(process.id, SIGCONT);
    log_kill(progress, "stopped container %s", container.name);
}

/* A container's first process ignores SIGTERM unless it has a handler. */
static void kill_containers(struct progress *progress)
{
    EACH_STRING (cgroup, progress->containers)
        (void)cgroup_kill(progress->view->pool, *cgroup);
}

static void signal_holder(struct progress *progress, const struct holder *holder)
{
    pid_t pid = holder->process.id.pid;
    bool again = progress->resumed;

    EACH (told, progress->told.at, progress->told.n)
        again |= *told == pid;
    terminate_container_of(progress, pid);
    progress->last_new = again ? progress->last_new : monotonic_usec();
    if ((progress->killing && !process_send(holder->process.id, SIGKILL)) || again)
        return;
    if (!progress->killing && !has_had_sigterm(progress, pid)) {
        if (!process_send(holder->process.id, SIGTERM))
            return;
        (void)process_send(holder->process.id, SIGCONT);
    }
    *PUSH(progress->view->pool, progress->told.at, progress->told.n) = pid;
    log_kill(progress, "%s process %d (%s), which held %s,",
             progress->killing ? "killed" : "terminated", pid, holder->process.name,
             holder->files.at[0]);
}

/* Returns -EBUSY if there is any holder, and otherwise `result`. */
static int signal_each(struct progress *progress, const struct holders *holders, int result)
{
    EACH (holder, holders->at, holders->n) {
        signal_holder(progress, holder);
        result = fail(&progress->view->error, EBUSY,
                      "process %d (%s) of %s still holds %s after SIGKILL", holder->process.id.pid,
                      holder->process.name, progress->grant->user, holder->files.at[0]);
    }
    return result;
}

/*
 * Call this after the search for descriptors. A process can make a context and then close its
 * descriptor, but cannot get a descriptor back from a context.
 */
static int signal_contexts(struct pool *pool, struct progress *progress, int result)
{
    struct strv released;

    ask_drivers_for_end(progress->view, progress->grant, progress->plan);
    if (!progress->view->drivers.n_contexts && !grant_shares_a_gpu(progress->grant))
        return result;

    struct desktops desktops = desktops_load(pool, progress->view);
    struct drivers work = desktops_hide_drawing(&desktops, &progress->view->drivers);
    AUTO_FD int lock = lock_take(progress->view, LOCK_USER, progress->grant->uid);
    int r = lock < 0 ? lock : load_released_files(pool, progress->view, progress->grant, &released);
    if (r < 0)
        return r;
    EACH_STRING (cgroup, progress->plan->search) {
        struct holders holders =
            progress->plan->only_users
                ? users_in_cgroup(pool, progress->view, &work, &released, *cgroup)
                : holders_of_contexts(pool, &work, &released, *cgroup);
        EACH (holder, holders.at, holders.n)
            if (!cgroup_is_among(cgroup_of_process(pool, holder->process.id.pid),
                                 &progress->plan->apart))
                result = signal_each(progress, &(struct holders){holder, .n = 1}, result);
    }
    struct holders leavers =
        leavers_find(pool, progress->view, progress->grant, progress->plan, &work);
    return signal_each(progress, &leavers, result);
}

/* Returns -EBUSY for a holder, or -EAGAIN if it may have missed one; view->error says which. */
static int signal_holders(struct progress *progress)
{
    FATAL_POOL(pass);
    int r = 0;

    progress->cut_off = false;
    EACH_STRING (cgroup, progress->plan->search) {
        struct holders holders;
        AUTO_FD int lock = find_holders_to_end(&pass, progress->view, progress->grant,
                                               progress->plan, *cgroup, &holders);
        if (lock < 0)
            return lock;
        progress->cut_off |= holders.cut_off != NULL;
        if (!r && !holders_none(&holders))
            r = fail(&progress->view->error, EAGAIN,
                     "the processes of %s could not all be searched: %s", progress->grant->user,
                     or_else(holders.cut_off, "they change too fast"));
        r = signal_each(progress, &holders, r);
    }
    return signal_contexts(&pass, progress, r);
}

/*
 * A holder can outrun signals by forking, but not the kernel's kill of its whole cgroup. In a
 * desktop, which must live, such a holder keeps the grant from ending.
 */
static void kill_units_that_hide_holders(struct progress *progress)
{
    FATAL_POOL(pass);
    const char *slice = cgroup_of_user(&pass, progress->grant->uid, NULL);
    struct strv units = {0};

    if (strv_has(&progress->plan->search, slice))
        (void)fence_list_units(&pass, slice, &units);
    EACH_STRING (unit, units) {
        const char *cgroup = cgroup_of_user(&pass, progress->grant->uid, *unit);
        struct holders holders;
        if (cgroup_is_among(cgroup, &progress->plan->desktop))
            continue;
        AUTO_FD int lock = find_holders_to_end(&pass, progress->view, progress->grant,
                                               progress->plan, cgroup, &holders);
        if (lock >= 0 && (holders.n || (holders.evasive && !holders.cut_off)) &&
            (cgroup_kill(&pass, cgroup) || systemd_kill(progress->view, basename(*unit)) >= 0))
            log_kill(progress, "killed %s, in which holders did not end,", *unit);
    }
}

/* The user's manager always has the same unit name, so by now it may serve a new grant's login. */
static bool is_left_to_stop(struct pool *pool, const struct progress *progress, const char *cgroup)
{
    struct store store = {pool, progress->view->store.directory};
    struct holdings holdings;
    struct error ignored;

    if (strstr(cgroup, "/user@") &&
        store_load_holdings(&store, progress->grant->uid, &holdings, &ignored) >= 0 &&
        holdings_count_live(&holdings))
        return false;
    return cgroup_populated(pool, cgroup);
}

/* A command gets SIGTERM and no StopUnit, which would add systemd's own signals and time limit. */
static int end_unit(const struct progress *progress, const char *cgroup, const char *unit)
{
    if (progress->killing)
        return systemd_kill(progress->view, unit);
    return (strv_has(&progress->plan->commands, cgroup) ? systemd_terminate
                                                        : systemd_stop)(progress->view, unit);
}

static void stop_units(struct progress *progress)
{
    struct view *view = progress->view;

    EACH_STRING (cgroup, progress->plan->stop) {
        const char *unit = strrchr(*cgroup, '/') + 1;
        if (!is_left_to_stop(view->pool, progress, *cgroup))
            continue;
        if (!strchr(unit, '.')) { /* not a unit: the cgroup of a step whose daemon has died */
            if (cgroup_kill(view->pool, *cgroup))
                log_kill(progress, "killed the logins in the job");
        } else if (end_unit(progress, *cgroup, unit) < 0) {
            log_problem("%s", view->error.text);
        } else {
            log_kill(progress, "%s %s", progress->killing ? "killed" : "stopped", unit);
        }
    }
}

static bool units_linger(const struct progress *progress)
{
    FATAL_POOL(pass);

    EACH_STRING (cgroup, progress->plan->stop)
        if (is_left_to_stop(&pass, progress, *cgroup))
            return true;
    EACH_STRING (cgroup, progress->containers)
        if (cgroup_populated(&pass, *cgroup))
            return true;
    return false;
}

/*
 * An interactive shell ignores SIGTERM, so it needs SIGHUP. It would pass SIGHUP on to work that is
 * still saving, so wait until only shells are left.
 */
static void hang_up_lone_shells(const struct progress *progress)
{
    FATAL_POOL(pool);
    struct process process;

    EACH_STRING (cgroup, progress->plan->commands) {
        struct process_id *shells = NULL;
        struct pids pids = {0};
        size_t count = 0;
        (void)pids_in_cgroup(&pool, *cgroup, &(struct strv){0}, &pids);
        EACH (pid, pids.at, pids.n)
            if (process_read(*pid, &process) && process.controls_jobs && process.terminal)
                *PUSH(&pool, shells, count) = process.id;
        EACH (shell, shells, count == pids.n ? count : 0)
            (void)process_send(*shell, SIGHUP);
    }
}

/* Records the progress for the next attempt. */
static void note_progress(const struct progress *progress, int64_t terminated, bool stuck)
{
    struct view *view = progress->view;
    const struct grant *grant = progress->grant;
    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);
    struct error ignored;
    struct grant now;

    if (lock < 0 || store_reload_grant(&view->store, grant, &now, &ignored) < 0)
        return;
    now.terminated = terminated;
    now.containers = progress->containers;
    now.stuck |= stuck;
    (void)store_save_grant(&view->store, &now, &ignored);
}

/*
 * Returns 0 once everything is gone. At the deadline, returns the error of signal_holders(), or
 * -ETIMEDOUT if there is none.
 */
static int await_end(struct progress *progress, int64_t deadline)
{
    for (int64_t pause = FIRST_PAUSE;; pause = min_of(pause * 2, LONGEST_PAUSE)) {
        int r = signal_holders(progress);
        if (progress->killing)
            kill_containers(progress);
        if (r == 0 && !units_linger(progress))
            return 0;
        if (monotonic_usec() >= deadline)
            return r < 0 ? r : -ETIMEDOUT;
        if (r == 0)
            hang_up_lone_shells(progress);
        (void)usleep((useconds_t)pause);
    }
}

static int kill_rest(struct progress *progress)
{
    /* A hook that has waited for another process's attempt has no time for a full attempt too. */
    int64_t patience = progress->grant->stuck ? STUCK_PATIENCE : KILL_PATIENCE;

    stop_units(progress);
    int r = await_end(progress, monotonic_usec() + patience);
    /* A search that was cut off is no reason to kill the processes that it did not see. */
    if (progress->cut_off && r < 0)
        return -EAGAIN;
    if (r == -EBUSY || r == -EAGAIN) {
        /* Killing the unit of a holder that is stuck in a driver would end only its neighbours. */
        if (r == -EAGAIN || progress->last_new > monotonic_usec() - patience / 2)
            kill_units_that_hide_holders(progress);
        stop_units(progress);
        r = await_end(progress, monotonic_usec() + patience);
    }
    /* A process that is stuck without a GRES file is no reason to keep the GRES from others. */
    return r == -ETIMEDOUT ? 0 : r;
}

int evict(struct view *view, const struct grant *grant, const struct end_plan *plan)
{
    struct progress progress = {.view = view,
                                .grant = grant,
                                .plan = plan,
                                .resumed = grant->terminated,
                                .containers = grant->containers};

    ask_drivers_for_end(view, grant, plan);
    int64_t terminated = grant->terminated ? grant->terminated : monotonic_usec();
    int64_t deadline = grant->stuck ? 0 : terminated + plan->grace * USEC_PER_SEC;
    int64_t pause =
        plan->grace > LONGEST_WAIT ? min_of(deadline, monotonic_usec() + PART_OF_WAIT) : deadline;
    if (!progress.resumed)
        stop_units(&progress);
    int r = await_end(&progress, 0);
    if (r < 0 && !progress.resumed)
        note_progress(&progress, terminated, false);
    if (r < 0)
        r = await_end(&progress, pause);
    if (r < 0 && progress.containers.n > grant->containers.n)
        note_progress(&progress, terminated, false);
    if (r < 0 && monotonic_usec() < deadline)
        return fail(&view->error, EINPROGRESS, "its processes have %s more to save their work",
                    format_duration(view->pool, (deadline - monotonic_usec()) / USEC_PER_SEC));
    if (r < 0)
        r = kill_rest(&(struct progress){.view = view,
                                         .grant = grant,
                                         .plan = plan,
                                         .killing = true,
                                         .containers = progress.containers});
    if (r == -EBUSY && !grant->stuck)
        note_progress(&progress, terminated, true);
    EACH (shell, plan->shells.at, r == 0 ? plan->shells.n : 0)
        (void)process_send(shell->leader, SIGHUP);
    return r;
}
