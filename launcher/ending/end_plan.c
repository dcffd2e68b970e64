#include "launcher/ending/end_plan.h"

#include "launcher/state/runs.h"
#include "pam_gres/confine/cgroup.h"

#define LONGEST_JOB_GRACE 60 /* a scheduler's epilog waits for it */

/* Narrows the scope to its other live grants. If it has none, only the fence limits it. */
static void narrow(struct pool *pool, struct scope *scope, const char *id,
                   const struct holdings *holdings)
{
    struct strv grants = {0};
    struct grant rest = {0};

    EACH_STRING (other, scope->grants) {
        const struct grant *grant = holdings_find(holdings, *other);
        if (streq(*other, id) || !grant || grant->state == GRANT_ENDING)
            continue;
        strv_add(pool, &grants, *other);
        grant_merge(pool, &rest, grant);
    }
    scope->grants = grants;
    scope->lost = id;
    scope->cpus = idset_common(&scope->cpus, &rest.cpus);
    scope->files = (struct strv){0};
    grant_add_files(pool, &rest, &scope->files);
    /* A scope without a grant has only the fence's memory limit, like other work outside grants. */
    scope->outlived = !grants.n;
    if (scope->outlived)
        scope->memory = 0;
}

/* Stops each unit in the slice, but a desktop, notices, the logins that stay and their manager. */
static void stop_whole_slice(struct pool *pool, const struct end_facts *facts, struct strv *stop)
{
    uid_t uid = facts->grant->uid;
    struct strv spared = {0};

    EACH (scope, facts->places.scopes.at, facts->places.scopes.n)
        if (scope->stays)
            strv_add(pool, &spared, scope->unit);
    if (spared.n)
        strv_add(pool, &spared, pool_printf(pool, "user@%u.service", uid));
    EACH_STRING (unit, facts->units)
        if (!strv_has(&spared, *unit) && !after_prefix(*unit, "user-runtime-dir@") &&
            !after_prefix(*unit, NOTICE_UNIT) &&
            !cgroup_is_among(cgroup_of_user(pool, uid, *unit), &facts->desktop))
            strv_add_new(pool, stop, cgroup_of_user(pool, uid, *unit));
}

static bool is_command_of_ending_lease(const struct end_facts *facts, const struct scope *scope)
{
    EACH_STRING (id, scope->grants) {
        const struct grant *other = holdings_find(&facts->holdings, *id);
        if (scope->command && other && other->state == GRANT_ENDING && KIND(other)->is_lease)
            return true;
    }
    return false;
}

struct end_plan end_plan(struct pool *pool, const struct end_facts *facts)
{
    const struct holdings *holdings = &facts->holdings;
    const struct terms *terms = &facts->terms;
    bool confined = facts->enforces && (terms->user ? !terms->exempt : holdings->had_fence);
    bool has_another = holdings_count_live(holdings) + holdings->damaged_ids.n > 0;
    bool is_lease = KIND(facts->grant)->is_lease;
    struct end_plan plan = {.grace =
                                is_lease ? terms->grace : min_of(terms->grace, LONGEST_JOB_GRACE)};

    /* Search an exempt user's slice too, or the next lease would share the GPU with that user. */
    if (confined || (is_lease && facts->enforces))
        strv_add(pool, &plan.search, facts->places.slice);
    EACH (scope, facts->places.scopes.at, facts->places.scopes.n) {
        bool in_slice = cgroup_within(scope->cgroup, facts->places.slice);
        /*
         * What a command leaves behind, such as tmux, may serve other leases, so it stays. The
         * workers of a service do not stay.
         */
        bool is_left = is_lease && facts->enforces && !scope->parent.pid &&
                       (scope->shell || strv_has(&facts->leaderless, scope->unit));
        bool stays = scope->command ? is_left : scope->stays || has_another || !confined;

        if (is_left && scope->shell &&
            (strv_has(&scope->grants, facts->grant->id) || streq(scope->lost, facts->grant->id)))
            *PUSH(pool, plan.shells.at, plan.shells.n) = *scope;
        if (!strv_has(&scope->grants, facts->grant->id)) {
            if (is_command_of_ending_lease(facts, scope))
                strv_add(pool, &plan.apart, scope->cgroup);
            /* pbs_attach can move a holder into the scope of another job. */
            else if (confined && !scope->in_job && scope->grants.n)
                strv_add(pool, &plan.others, scope->cgroup);
        } else if (scope->in_job) {
            if (!facts->step_is_gone || facts->audit)
                continue;
            strv_add(pool, &plan.stop, scope->cgroup);
            strv_add(pool, &plan.search, scope->cgroup);
        } else if (stays || facts->audit) {
            struct scope *narrowed = PUSH(pool, plan.narrowed.at, plan.narrowed.n);
            *narrowed = *scope;
            narrow(pool, narrowed, facts->grant->id, holdings);
        } else if (in_slice) {
            strv_add(pool, &plan.stop, scope->cgroup);
            if (scope->command)
                strv_add(pool, &plan.commands, scope->cgroup);
        } else if (!cgroup_within(facts->own_cgroup, scope->cgroup)) { /* a hook can run in it */
            strv_add(pool, &plan.stop, scope->cgroup);
            strv_add(pool, &plan.search, scope->cgroup);
        }
    }
    strv_add_except(pool, &plan.search, &plan.others, &(struct strv){0});
    struct strv rest = {0};
    if (confined && !has_another && terms->needs_grant)
        stop_whole_slice(pool, facts, &rest);
    strv_add_except(pool, &plan.stop, &rest, &plan.apart);
    plan.desktop = facts->desktop;
    plan.only_users = !confined && is_lease;
    return plan;
}

struct strv released_files(struct pool *pool, const struct grant *grant,
                           const struct holdings *holdings)
{
    struct strv own = {0}, kept = {0}, released = {0};

    EACH (other, holdings->grants, holdings->n_grants)
        if (other->state != GRANT_ENDING)
            grant_add_files(pool, other, &kept);
    grant_add_files(pool, grant, &own);
    strv_add_except(pool, &released, &own, &kept);
    return released;
}

bool cgroup_is_among(const char *cgroup, const struct strv *list)
{
    EACH_STRING (outer, *list)
        if (cgroup_within(cgroup, *outer))
            return true;
    return false;
}
