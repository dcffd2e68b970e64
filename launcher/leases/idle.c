#include "launcher/leases/idle.h"

#include <stdlib.h>

#include "launcher/holders/desktops.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/log.h"
#include "launcher/records/terminal.h"
#include "launcher/state/places.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

#define LONGEST_SAMPLE 15
/* Under the minute of the upkeep, which then needs no timer for it. */
#define SAMPLE_FOR_STATUS 50
#define LONGEST_NOTICE 300
#define SEARCH_TIME USEC_PER_SEC
#define BUSY_PERCENT 5 /* of one CPU */

bool lease_is_in_use(const struct grant *lease, struct lease_use use, int64_t now)
{
    int64_t elapsed = now - (lease->sampled ? lease->sampled : lease->recorded);

    /* The sum falls when a scope or a process ends, which is no rest either. */
    if (llabs(use.cpu - lease->cpu) > elapsed / 100 * BUSY_PERCENT)
        return true;
    return use.held && (use.highest_load < 0 || use.highest_load >= lease->idle_load);
}

bool lease_can_idle(struct pool *pool, const struct grant *lease)
{
    struct strv files = {0};

    grant_add_files(pool, lease, &files);
    return files.n;
}

int64_t idle_sample_interval(const struct grant *lease)
{
    return lease->idle_time ? max_of(min_of(lease->idle_time / 4, LONGEST_SAMPLE), 1)
                            : SAMPLE_FOR_STATUS;
}

static int highest_load(const struct drivers *drivers, const struct grant *lease)
{
    int highest = -1;

    EACH (gres, lease->gres, lease->n_gres) {
        const struct driver_gpu *gpu = drivers_find(drivers, gres);
        if (gres_is_gpu(gres) && (!gpu || gpu->load < 0))
            return -1;
        highest = (int)max_of(highest, gpu ? gpu->load : -1);
    }
    return highest;
}

/* Under IdleLoad= a busy shell or notebook has to count too, as an open GPU no longer does. */
static int64_t cpu_time(struct view *view, const struct grant *lease, const struct places *places,
                        const struct holders *users)
{
    int64_t sum = 0;

    EACH (scope, places->scopes.at, places->scopes.n)
        if (strv_has(&scope->grants, lease->id) && (scope->command || lease->idle_load))
            sum += cgroup_cpu_time(view->pool, scope->cgroup);
    EACH (user, users->at, lease->idle_load ? users->n : 0) {
        const struct scope *scope =
            places_scope_of(places, cgroup_of_process(view->pool, user->process.id.pid));
        if (!scope || !strv_has(&scope->grants, lease->id))
            sum += user->process.ticks * (USEC_PER_SEC / sysconf(_SC_CLK_TCK));
    }
    return sum;
}

/* A search that could not see everything counts as use. */
static struct lease_use measure(struct view *view, const struct grant *lease, int64_t max_age)
{
    struct desktops desktops = desktops_load(view->pool, view);
    struct search search = {.pool = view->pool,
                            .deadline = monotonic_usec() + SEARCH_TIME,
                            .overlooks = desktop_only_draws,
                            .data = &desktops};
    struct strv files = {0};
    struct places places;
    struct lease_use use = {.held = places_load(view, lease->uid, &places) < 0};

    EACH (gres, lease->gres, lease->n_gres)
        EACH_STRING (file, gres->files)
            if (!gres->withheld && gres_is_used_through(gres, &(struct strv){file, 1}))
                strv_add(view->pool, &files, *file);
    EACH_STRING (file, files)
        search_add_file(&search, &view->node, *file);

    struct strv cgroups = places_cgroups(view->pool, &places, NULL);
    EACH_STRING (cgroup, cgroups) {
        struct holders holders = holders_in_cgroup(&search, *cgroup, &(struct strv){0});
        use.held |= !holders_none(&holders);
    }
    if (places.active && (!use.held || lease->idle_load))
        view_ask_drivers(view, max_age / 2, DRIVER_PATIENCE);

    struct drivers work = desktops_hide_drawing(&desktops, &view->drivers);
    struct holders users = holders_of_contexts(view->pool, &work, &files, places.slice);
    /* A lease that cannot be used for a fault of the node is not its user's to lose. */
    use.held |= users.n > 0 || view_driver_problem(view);
    use.highest_load = highest_load(&view->drivers, lease);
    use.cpu = cpu_time(view, lease, &places, &users);
    return use;
}

static void warn(struct view *view, const struct grant *lease, int64_t idle_for)
{
    const char *warning =
        pool_printf(view->pool, "lease %s has been idle for %s, and ends in %s unless it is used",
                    lease->id, format_duration(view->pool, idle_for),
                    format_duration(view->pool, max_of(lease->idle_time - idle_for,
                                                       idle_sample_interval(lease))));

    (void)terminals_tell(view, lease, "%s", warning);
    log_problem("%s's %s", lease->user, warning);
}

bool lease_sample_use(struct view *view, struct grant *lease, int64_t max_age)
{
    int64_t last = lease->sampled;

    if (!lease_can_idle(view->pool, lease) ||
        monotonic_usec() < max_of(last, lease->recorded) + max_age ||
        (lease->idle && !lease->idle_time && !slice_is_active(view, lease->uid)))
        return false;

    struct lease_use use = measure(view, lease, max_age);
    AUTO_FD int lock = grant_lock(view, lease);
    if (lock < 0 || lease->sampled != last)
        return false;

    lease->idle = !lease_is_in_use(lease, use, monotonic_usec());
    lease->sampled = monotonic_usec();
    lease->cpu = use.cpu;
    lease->last_used = lease->idle ? lease->last_used : grant_now(lease);
    if (lease->is_unclaimed && !lease->idle) {
        lease->is_unclaimed = false;
        lease->idle_time = lease->idle_time_once_used;
    }

    int64_t idle_for = grant_now(lease) - lease->last_used;
    bool due = lease->idle && lease->idle_time &&
               idle_for >= lease->idle_time - min_of(LONGEST_NOTICE, lease->idle_time / 2);
    if (due && !lease->warned_idle && !view->node.audit)
        warn(view, lease, idle_for);
    lease->warned_idle = due;
    return grant_save(view, lease) >= 0;
}
