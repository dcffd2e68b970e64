#include "launcher/fence/job_scope.h"

#include <inttypes.h>

#include "launcher/fence/own_filter.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"
#include "launcher/records/systemd.h"
#include "launcher/state/all_records.h"
#include "launcher/util/cgroup_tree.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/scope.h"
#include "pam_gres/confine/verify.h"

#define JOB_SLICES "/system.slice/system-gresjob.slice"

/* A job's scopes share its memory in a slice, which has a new name for each run. */
static const char *slice_of_job(struct pool *pool, const struct grant *job)
{
    if (!job->memory)
        return "/system.slice";
    return pool_printf(pool, JOB_SLICES "/system-gresjob-%" PRIx64 ".slice", job->recorded);
}

struct scope job_scope_describe(struct view *view, const struct grant *job, pid_t task)
{
    struct scope scope = {.command = true, .cpus = job->cpus};
    struct text unit = {.pool = view->pool};

    text_add(&unit, "gres-job-");
    for (const char *letter = job->id; *letter; letter++)
        text_add(&unit, strchr("[]", *letter) ? "\\x%02x" : "%c", *letter);
    if (task)
        text_add(&unit, "-%d-%" PRIx64, task, monotonic_usec() / 1000);
    text_add(&unit, ".scope");
    (void)scope_locate(view->pool, &scope, slice_of_job(view->pool, job), text_get(&unit),
                       &view->error);
    strv_add(view->pool, &scope.grants, job->id);
    grant_add_files(view->pool, job, &scope.files);
    return scope;
}

/* Sets or lifts the slice's memory limit, as Mode= can change while the job runs. */
static int limit_slice(struct view *view, const struct grant *job)
{
    const char *slice = slice_of_job(view->pool, job);
    struct limits limits = {.memory = view_enforces(view) ? job->memory : 0};

    if (!cgroup_populated(view->pool, slice) ||
        !cgroup_memory_limit(view->pool, slice) == !limits.memory)
        return 0;
    return systemd_limit(view, basename(slice), &limits, LIMIT_MEMORY);
}

int job_scope_start(struct view *view, const struct grant *job, pid_t process, bool is_only)
{
    struct grant current = *job;
    AUTO_FD int lock = grant_lock(view, &current);
    struct scope scope = job_scope_describe(view, job, is_only ? 0 : process);
    struct new_scope unit = {
        .description =
            pool_printf(view->pool, "%s job %s", scheduler_info(job->source)->title, job->id),
        .pid = process};
    const char *slice = slice_of_job(view->pool, job);
    int64_t memory = view_enforces(view) ? job->memory : 0;

    int r = lock < 0 ? lock : store_save_scope(&view->store, job->uid, &scope, &view->error);
    if (r >= 0 && job->memory)
        r = systemd_start_slice(view, basename(slice), memory);
    if (r >= 0)
        r = systemd_start_scope(view, &scope, unit);
    if (r >= 0)
        r = own_filter_hold_scope(view, &scope, !view_enforces(view));
    if (r >= 0 && job->memory)
        r = limit_slice(view, job);
    return r < 0 ? r : verify_memory(view->pool, slice, memory, &view->error);
}

void job_slices_tidy(struct view *view)
{
    struct strv names = {0}, in_use = {0};
    struct all_records records;

    /* List the slices first, as a job gets its record before its slice. */
    (void)cgroup_children(view->pool, JOB_SLICES, &names);
    if (!names.n || all_records_load(&view->store, &records, &view->error) < 0)
        return;
    EACH_GRANT (grant, &records) {
        strv_add(view->pool, &in_use, basename(slice_of_job(view->pool, grant)));
        if (grant->memory)
            (void)limit_slice(view, grant);
    }
    EACH_STRING (name, names)
        if (!strv_has(&in_use, *name) &&
            !cgroup_populated(view->pool, pool_printf(view->pool, JOB_SLICES "/%s", *name)))
            (void)systemd_stop(view, *name);
}
