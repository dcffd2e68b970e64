#include "launcher/leases/expiry.h"

#include <signal.h>

#include "launcher/leases/idle.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/systemd.h"
#include "launcher/records/terminal.h"
#include "launcher/state/places.h"
#include "launcher/state/runs.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define LONGEST_PREPARATION (300 * USEC_PER_SEC)
#define TIME_TO_FETCH 3 /* seconds; as a rule the run has begun by then, which saves a tick */
#define LINGERING_TIME (3 * USEC_PER_SEC) /* the last processes of a command take a moment */

bool lease_is_abandoned(struct view *view, const struct grant *lease, pid_t *ret_witness)
{
    *ret_witness = 0;
    if (!KIND(lease)->ends_with_work || (KIND(lease)->supervised && !lease->asker.pid))
        return false;
    if (process_alive(lease->asker)) {
        *ret_witness = lease->asker.pid;
        return false;
    }
    if (KIND(lease)->supervised)
        return true;

    struct places places;
    return places_load(view, lease->uid, &places) >= 0 &&
           !places_keep_lease(view->pool, &places, lease, ret_witness);
}

static void look_again(struct lease_outlook *outlook, const struct grant *lease, int64_t seconds)
{
    int64_t deadline = grant_deadline(lease, seconds);
    outlook->wake = outlook->wake ? min_of(outlook->wake, deadline) : deadline;
}

static bool has_idled_out(struct view *view, struct grant *lease, struct lease_outlook *outlook)
{
    int64_t interval = idle_sample_interval(lease);
    bool warned = lease->warned_idle;
    bool sampled = lease_sample_use(view, lease, interval * USEC_PER_SEC);

    if (lease->idle_time && lease_can_idle(view->pool, lease))
        look_again(outlook, lease, grant_now(lease) + interval);
    /* Only on a fresh look, and never unwarned. */
    return sampled && lease->idle_time && lease->idle && warned &&
           grant_now(lease) > lease->last_used + lease->idle_time;
}

/* The command has exited, and `keeper` has not. */
static void tell_of_keeper(struct view *view, struct grant *lease, pid_t keeper,
                           struct lease_outlook *outlook)
{
    struct process process;

    if (!process_read(keeper, &process))
        return;
    const char *name = pool_printf(view->pool, "process %d (%s)", keeper, process.name);
    bool due = lease->left && monotonic_usec() >= lease->left + LINGERING_TIME,
         told = lease->kept_by;
    if (!due)
        look_again(outlook, lease, grant_now(lease) + LINGERING_TIME / USEC_PER_SEC + 1);
    if (lease->left && (!due || streq(lease->kept_by, name)))
        return;

    AUTO_FD int lock = grant_lock(view, lease);
    lease->left = lease->left ? lease->left : monotonic_usec();
    lease->kept_by = due ? name : NULL;
    if (lock >= 0 && grant_save(view, lease) >= 0 && due && !told)
        (void)terminals_tell(
            view, lease,
            "the command of lease %s has exited, but %s keeps the lease; gres release %s ends it",
            lease->id, name, lease->id);
}

/* A submitted run's supervisor takes SIGRTMIN for the signal that was asked for. */
static void signal_ahead(struct view *view, struct grant *lease, struct lease_outlook *outlook)
{
    int64_t end = lower_limit(lease->end, lease->yields_at), due = end - lease->signal_lead;

    if (!lease->signal || !end || lease->signalled_of == end || lease_is_preparing(lease) ||
        !lease->asker.pid)
        return;
    if (grant_now(lease) < due) {
        look_again(outlook, lease, due);
        return;
    }
    AUTO_FD int lock = grant_lock(view, lease);
    if (lock < 0 || lower_limit(lease->end, lease->yields_at) != end)
        return;
    lease->signalled_of = end;
    /* The command may have become a setuid program, which its user could not signal. */
    uid_t uid;
    bool only;
    if (grant_save(view, lease) >= 0 && process_uid(lease->asker.pid, &uid, &only) &&
        uid == lease->uid)
        (void)process_send(lease->asker, KIND(lease)->supervised ? SIGRTMIN : lease->signal);
}

/* systemd is slow to answer while it starts the service, so the kernel is asked first. */
static bool has_service(struct view *view, uid_t uid, const char *unit)
{
    return cgroup_populated(view->pool, cgroup_of_user(view->pool, uid, unit)) ||
           systemd_has_loaded(view, unit);
}

/* Its time limit has not begun to run. */
static struct lease_outlook outlook_of_preparing(struct view *view, const struct grant *lease)
{
    const char *unit = run_unit(view->pool, lease->id);
    struct lease_outlook outlook = {.launch = !lease->launched && !lease->asker.pid};

    if (lease->asker.pid ? !process_alive(lease->asker)
                         : lease->launched && !has_service(view, lease->uid, unit))
        outlook.over =
            BECAUSE(END_NOT_BEGUN,
                    pool_printf(view->pool, "it could not be started; see journalctl -u %s", unit));
    else if (monotonic_usec() > lease->recorded + LONGEST_PREPARATION)
        outlook.over = BECAUSE(END_NOT_BEGUN, "it did not start in time");
    outlook.witness = lease->asker.pid;
    look_again(&outlook, lease, grant_now(lease) + TIME_TO_FETCH);
    return outlook;
}

struct lease_outlook lease_outlook(struct view *view, struct grant *lease)
{
    struct lease_outlook outlook = {
        .over = {END_RELEASED, reservation_end_reason(&view->store, lease)}};

    if (outlook.over.reason)
        return outlook;
    if (lease->yields_at && (lease_is_preparing(lease) || grant_now(lease) >= lease->yields_at)) {
        signal_ahead(view, lease, &outlook);
        outlook.over = BECAUSE(END_GAVE_WAY, yield_reason(view->pool, lease));
        return outlook;
    }
    if (lease_is_preparing(lease))
        return outlook_of_preparing(view, lease);
    if (lease_is_abandoned(view, lease, &outlook.witness))
        outlook.over = BECAUSE(END_WORK_OVER, KIND(lease)->supervised ? "it was killed from outside"
                                                                      : "its last process exited");
    else if (lease->end && grant_now(lease) >= lease->end)
        outlook.over = BECAUSE(END_TIME_UP, "its time is up");
    else if (has_idled_out(view, lease, &outlook))
        outlook.over = BECAUSE(
            END_IDLE, pool_printf(view->pool,
                                  lease->is_unclaimed ? "nobody used the booking in its first %s"
                                                      : "it was idle for %s",
                                  format_duration(view->pool, lease->idle_time)));

    if (!outlook.over.reason && outlook.witness && outlook.witness != lease->asker.pid)
        tell_of_keeper(view, lease, outlook.witness, &outlook);
    if (!outlook.over.reason)
        signal_ahead(view, lease, &outlook);

    /* Its first process is on its way in, or its last on its way out. */
    if (!outlook.witness && KIND(lease)->ends_with_work)
        look_again(&outlook, lease, grant_now(lease) + 1);
    if (lease->end || lease->yields_at)
        look_again(&outlook, lease, lower_limit(lease->end, lease->yields_at));
    return outlook;
}
