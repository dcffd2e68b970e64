#include "launcher/upkeep/reconcile.h"

#include <glob.h>

#include "launcher/fence/daemon_guard.h"
#include "launcher/fence/fence.h"
#include "launcher/fence/inner_slices.h"
#include "launcher/fence/job_scope.h"
#include "launcher/fence/own_filter.h"
#include "launcher/fence/seat_hook.h"
#include "launcher/holders/strays.h"
#include "launcher/jobs/sync.h"
#include "launcher/leases/restore.h"
#include "launcher/node/refresh_node.h"
#include "launcher/node/renew_inventory.h"
#include "launcher/records/ended_jobs.h"
#include "launcher/records/lock.h"
#include "launcher/records/log.h"
#include "launcher/records/queue_index.h"
#include "launcher/records/renew_terms.h"
#include "launcher/state/all_records.h"
#include "launcher/state/kept_fences.h"
#include "launcher/state/places.h"
#include "launcher/upkeep/forget_user.h"
#include "launcher/upkeep/routine_question.h"
#include "launcher/upkeep/run_meter.h"
#include "launcher/upkeep/shared_files.h"
#include "launcher/util/cgroup_tree.h"
#include "launcher/util/fatal_pool.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/oom.h"

#define DRAFT_SECONDS 30
#define DRIVERS_MAX_AGE (30 * USEC_PER_SEC)
#define SLOW_WORK_TIME (20 * USEC_PER_SEC)

void reconcile_add_fixed_paths(struct pool *pool, struct strv *paths)
{
    static const char *const fixed[] = {
        POLICY_PATH,
        LOCAL_GRES_CONF,
        "/etc/pam.d/",
        "/etc/group",
        "/etc/passwd",
        "/etc/localtime",
        "/dev/",
        "/dev/dri/",
        "/dev/nvidia-caps/",
        "/dev/nvidia-caps-imex-channels/",
    };

    EACH (path, fixed, ARRAY_SIZE(fixed))
        strv_add(pool, paths, *path);
    strv_add(pool, paths, STATE_DIRECTORY "/" DRIVER_NEWS);
}

static void add_logged_in_users(struct view *view, struct all_records *records)
{
    struct strv slices = {0};
    int64_t uid;

    (void)cgroup_children(view->pool, "/user.slice", &slices);
    EACH_STRING (slice, slices) {
        const char *number = after_prefix(*slice, "user-");
        if (number && scan_number(&number, &uid) && uid > 0 && uid < UINT32_MAX &&
            streq(number, ".slice") && slice_is_active(view, (uid_t)uid))
            (void)all_records_of_user(view->pool, records, (uid_t)uid);
    }
}

/* Their terms have the quota by which their requests are served. */
static struct all_records users_who_wait(struct view *view)
{
    struct all_records users = {0};
    struct waiters waiters = {0};
    AUTO_FD int lock = queue_is_empty(&view->store) ? -1 : lock_take(view, LOCK_NODE, 0);

    if (lock >= 0)
        (void)waiters_list(&view->store, &waiters, &view->error);
    EACH (waiter, waiters.at, waiters.n)
        (void)all_records_of_user(view->pool, &users, waiter->uid);
    return users;
}

/*
 * The module has done so for logins; this is for older ones, and for what a job has moved here.
 * Not for root's processes: one may be a login on its way through the slice into its job.
 */
static void choose_first_for_oom(struct view *view, const struct holdings *holdings)
{
    FATAL_POOL(pool);
    const char *slice = cgroup_of_user(&pool, holdings->uid, NULL);
    struct pids pids = {0};
    uid_t uid;
    bool only;

    if (access(store_user_path(&view->store, holdings->uid, "fence", ""), F_OK) == 0)
        (void)pids_in_cgroup(&pool, slice, &(struct strv){0}, &pids);
    EACH (pid, pids.at, pids.n)
        if (process_uid(*pid, &uid, &only) && uid != 0)
            (void)oom_choose_first(&pool, *pid, slice, &(struct error){0});
}

/* One user's trouble, or slow lookup, does not keep the others from their fences. */
static int sync_users(struct view *view, unsigned how)
{
    int64_t deadline = monotonic_usec() + SLOW_WORK_TIME;
    struct all_records records;

    int result = all_records_load(&view->store, &records, &view->error);
    struct error first = view->error;
    struct all_records waiting = users_who_wait(view);
    add_logged_in_users(view, &records);
    (void)kept_fences_add(view, &records);
    EACH (user, waiting.users, waiting.n_users)
        (void)all_records_of_user(view->pool, &records, user->uid);
    EACH (holdings, records.users, records.n_users) {
        uid_t uid = holdings->uid;
        bool waits = false;
        EACH (user, waiting.users, waiting.n_users)
            waits |= user->uid == uid;
        if (!waits && !fence_is_kept(view, uid) && user_forget_if_gone(view, uid))
            continue;
        jobs_forget_ended(view, uid);
        /* With the policy broken or the directory down, the old terms stand without a word. */
        bool is_new = !holdings->had_fence && !terms_load(view, uid).user;
        bool slow =
            (is_new || monotonic_usec() < deadline) && terms_renew_quickly(view, uid) == -ETIMEDOUT;
        if (slow && !is_new)
            log_problem("cannot look up uid %u: %s", uid, view->error.text);
        int r = slow && is_new ? -ETIMEDOUT
                               : fence_sync(view, uid, how & RECONCILE_FORCE ? FENCE_FORCE : 0);
        if (r < 0 && result >= 0) {
            result = r;
            error_set(&first, "the fence of uid %u: %s", uid, view->error.text);
        }
    }
    EACH (holdings, records.users, has_leases(view->node.source) ? records.n_users : 0)
        if (monotonic_usec() < deadline)
            fence_prove_clean(view, holdings->uid);
    EACH (holdings, records.users, view->node.jobs_limit_memory ? records.n_users : 0)
        choose_first_for_oom(view, holdings);
    view->error = first;
    return result;
}

/* A writer that is killed leaves its draft behind. */
static void remove_old_drafts(struct view *view)
{
    glob_t drafts = {0};
    struct stat status;

    (void)glob(state_path(view, "{,queue/,turns/,stalls/,outbox/,users/*/}.draft-*"), GLOB_BRACE,
               NULL, &drafts);
    EACH (path, drafts.gl_pathv, drafts.gl_pathc)
        if (lstat(*path, &status) == 0 && status.st_mtime + DRAFT_SECONDS < time(NULL))
            (void)unlink(*path);
    globfree(&drafts);
}

int reconcile(struct view *view, unsigned how, struct wakeups *wakeups)
{
    remove_old_drafts(view);
    /* Only the driver tells of a new MIG mode or a lost GPU. */
    drivers_ask_routinely(view, DRIVERS_MAX_AGE);
    meter_note_loads(view);
    if (node_refresh(view, how & RECONCILE_FORCE ? REFRESH_FORCE : 0) < 0)
        log_problem("%s", view->error.text);
    if (leases_restore(view) < 0)
        log_problem("%s", view->error.text);
    job_slices_tidy(view);
    inner_slices_tidy(view);
    shared_files_tidy(view);
    daemon_guard_lift_if_unwanted(view);
    own_filters_tidy(view);
    /* A slice that a daemon starts anew, with no login, has lost that filter with its cgroup. */
    if (own_filter_is_needed(&view->node))
        strv_add(view->pool, &wakeups->paths, CGROUP_ROOT "/user.slice/");
    seat_hook_renew(view, &wakeups->paths);
    reconcile_add_fixed_paths(view->pool, &wakeups->paths);
    EACH_STRING (path, view->inventory.inputs)
        strv_add_new(view->pool, &wakeups->paths, *path);

    int r = sync_users(view, how);
    struct error unsynced = view->error;
    if ((how & (RECONCILE_ASK | RECONCILE_ASK_ALL)) &&
        jobs_sync(view, how & RECONCILE_ASK_ALL ? JOBS_ALL : JOBS_IN_DOUBT, EVERY_USER,
                  UPKEEP_PATIENCE) < 0)
        log_problem("%s", view->error.text);
    view->error = unsynced;
    return r;
}
