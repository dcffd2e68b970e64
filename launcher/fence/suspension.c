#include "launcher/fence/suspension.h"

#include "launcher/records/log.h"
#include "launcher/records/terminal.h"
#include "launcher/util/cgroup_tree.h"

bool scope_is_suspended(const struct scope *scope, const struct holdings *holdings)
{
    EACH_STRING (id, scope->grants) {
        const struct grant *grant = holdings_find(holdings, *id);
        if (!grant || !grant->suspended)
            return false;
    }
    return scope->grants.n && !scope->in_job;
}

/* Returns whether it has told a terminal. */
static bool announce(struct view *view, const struct holdings *holdings, const struct scope *scope,
                     const char *news)
{
    const struct grant *job = scope->grants.n ? holdings_find(holdings, scope->grants.at[0]) : NULL;
    struct strv cgroups = {0};

    strv_add(view->pool, &cgroups, scope->cgroup);
    return job && job->state != GRANT_ENDING &&
           terminals_tell_in(view, holdings->uid, &cgroups, "job %s %s", grant_name(job), news);
}

/*
 * The record says frozen whenever the scope may be, so that a crash cannot leave it frozen forever.
 */
static int follow(struct view *view, uid_t uid, struct scope *scope, bool frozen)
{
    bool changes = scope->frozen != frozen;
    int r = 0;

    scope->frozen = frozen;
    if (changes && frozen)
        r = store_save_scope(&view->store, uid, scope, &view->error);
    /* systemd's own FreezeUnit would also keep the unit from being stopped. */
    if (r >= 0 && !cgroup_freeze(view->pool, scope->cgroup, frozen))
        r = fail_errno(&view->error, "cannot %s %s", frozen ? "freeze" : "thaw", scope->unit);
    return r < 0 || frozen ? r : store_save_scope(&view->store, uid, scope, &view->error);
}

void scopes_follow_suspension(struct view *view, const struct holdings *holdings,
                              struct places *places)
{
    bool enforces = view_enforces(view), told = false;

    EACH (scope, places->scopes.at, places->scopes.n) {
        bool stops = enforces && scope_is_suspended(scope, holdings);
        if (stops != scope->frozen)
            told |= announce(view, holdings, scope,
                             stops ? "is suspended; this login stops until it runs again"
                                   : "is no longer suspended") &&
                    stops;
    }
    if (told)
        (void)usleep(READING_PAUSE);
    EACH (scope, places->scopes.at, places->scopes.n) {
        bool stops = enforces && scope_is_suspended(scope, holdings);
        if ((stops || scope->frozen) && follow(view, holdings->uid, scope, stops) < 0)
            log_problem("%s", view->error.text);
    }
}
