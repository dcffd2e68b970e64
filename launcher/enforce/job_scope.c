/* No memory limit: the scheduler enforces that in its own way. */
#include "launcher/enforce/job_scope.h"

#include "launcher/enforce/grant_records.h"
#include "launcher/enforce/lock.h"
#include "launcher/enforce/systemd.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/scope.h"
#include <inttypes.h>

static struct scope scope_of_job(struct view *view, const struct grant *job, pid_t task)
{
    struct scope scope = {.command = true, .cpus = job->cpus};
    struct text unit = {.pool = view->pool};

    text_add(&unit, "gres-job-");
    for (const char *letter = job->id; *letter; letter++)
        text_add(&unit, strchr("[]", *letter) ? "\\x%02x" : "%c", *letter);
    if (task)
        text_add(&unit, "-%d-%" PRIx64, task, monotonic_usec() / 1000);
    text_add(&unit, ".scope");
    (void)scope_locate(view->pool, &scope, "/system.slice", text_get(&unit), &view->error);
    strv_add(view->pool, &scope.grants, job->id);
    grant_add_files(view->pool, job, &scope.files);
    return scope;
}

int job_scope_start(struct view *view, const struct grant *job, pid_t process, bool is_only)
{
    struct grant current = *job;
    AUTO_FD int lock = grant_lock(view, &current);
    struct scope scope = scope_of_job(view, job, is_only ? 0 : process);
    struct new_scope unit = {
        .description =
            pool_printf(view->pool, "%s job %s", scheduler_info(job->source)->title, job->id),
        .pid = process};

    int r = lock < 0 ? lock : store_save_scope(&view->store, job->uid, &scope, &view->error);
    return r < 0 ? r : systemd_start_scope(view, &scope, unit);
}

void job_scopes_find(struct view *view, const struct holdings *holdings, struct places *places)
{
    EACH (job, holdings->grants, holdings->n_grants) {
        if (job->kind != GRANT_JOB || scheduler_info(job->source)->picks_gres)
            continue;
        struct scope scope = scope_of_job(view, job, 0);
        if (places_scope_of(places, scope.cgroup) || !cgroup_populated(view->pool, scope.cgroup))
            continue;
        *PUSH(view->pool, places->scopes.at, places->scopes.n) = scope;
        (void)store_save_scope(&view->store, job->uid, &scope, &view->error);
    }
}
