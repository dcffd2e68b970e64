#include "launcher/broker/fence.h"

#include "launcher/broker/books.h"
#include "launcher/broker/log.h"
#include "launcher/broker/salvage.h"
#include "launcher/broker/systemd.h"
#include "launcher/sched/torque.h"
#include "pam_gres/confine/cgroup.h"
#include "pam_gres/confine/verify.h"
#include "pam_gres/policy/decision.h"

/* One user, under LOCK_USER. */
struct tenant {
    struct broker *broker;
    uid_t uid;
    const char *slice, *cgroup;
    bool active;
    struct holdings holdings;
    struct scopes scopes;
};

static const char *fence_path(const struct tenant *tenant)
{
    return store_user_path(&tenant->broker->store, tenant->uid, "fence", "");
}

struct scope torque_job_scope(struct pool *pool, const struct grant *grant)
{
    struct scope scope = {.unit = torque_scope_name(pool, grant->id), .cpus = grant->cpus};

    strv_add(pool, &scope.grants, grant->id);
    grant_add_files(pool, grant, &scope.files);
    return scope;
}

/* A scope can end at any moment, so a failure here says little; the fence holds regardless. */
static void limit_scope(struct broker *broker, const struct scope *scope, unsigned which, bool lift)
{
    struct limits limits = {0};

    if (!lift)
        limits_of_scope(broker->pool, &broker->node, scope, &limits);
    (void)systemd_limit(broker, scope->unit, &limits, which);
}

static void limit_scopes(struct tenant *tenant, unsigned which, bool lift)
{
    struct broker *broker = tenant->broker;
    struct source_context context = broker_source(broker, 0);

    EACH (scope, tenant->scopes.at, tenant->scopes.n)
        if (scope->grants.n)
            limit_scope(broker, scope, which, lift);
    EACH (grant, tenant->holdings.grants, tenant->holdings.n_grants) {
        if (grant->source != SOURCE_TORQUE || !torque_source.job_cgroup(&context, grant->id))
            continue;
        struct scope scope = torque_job_scope(broker->pool, grant);
        limit_scope(broker, &scope, which, lift);
    }
}

static int lift(struct tenant *tenant)
{
    struct broker *broker = tenant->broker;

    int r = systemd_limit(broker, tenant->slice, &(struct limits){0}, LIMIT_DEVICES | LIMIT_CPUS);
    if (r < 0)
        return r;
    limit_scopes(tenant, LIMIT_ALL, true);
    store_remove(&broker->store, tenant->uid, "fence", "");
    return 0;
}

static bool same_files(const struct strv *a, const struct strv *b)
{
    for (size_t i = 0; a->n == b->n && i < a->n; i++)
        if (!streq(a->at[i], b->at[i]))
            return false;
    return a->n == b->n;
}

static bool in_force(struct tenant *tenant, const struct fence *wanted)
{
    const struct fence *old = &tenant->holdings.fence;
    struct error ignored;

    return tenant->holdings.fenced && old->device_stamp == wanted->device_stamp &&
           same_files(&old->files, &wanted->files) && idset_equal(&old->cpus, &wanted->cpus) &&
           (!tenant->active ||
            verify_fence(tenant->broker->pool, tenant->uid, wanted, &ignored) >= 0);
}

/* systemd makes a new filter each time, so the same id afterwards means that it failed. */
static int read_back(struct tenant *tenant, const struct fence *fence, uint32_t filter_before)
{
    struct broker *broker = tenant->broker;
    uint32_t filter = 0;

    int r = verify_fence(broker->pool, tenant->uid, fence, &broker->error);
    if (r >= 0)
        r = cgroup_filter_id(broker->pool, tenant->cgroup, &filter, &broker->error);
    if (r >= 0 && filter == filter_before)
        r = fail(&broker->error, EPERM, "the device filter did not take: %s kept its old one",
                 tenant->slice);
    /* A slice that has just stopped gets its limits when it starts again. */
    return slice_is_active(broker, tenant->uid) ? r : 0;
}

static int apply(struct tenant *tenant, const struct fence *fence)
{
    struct broker *broker = tenant->broker;
    struct limits limits = {.cpus = fence->cpus};
    struct fence unsure = *fence;
    uint32_t filter = 0;

    /* If we die from here on, the record matches no node, and the next sync sets it again. */
    unsure.device_stamp = 0;
    if (store_save_fence(&broker->store, tenant->uid, &unsure, &broker->error) < 0)
        (void)file_write(fence_path(tenant), "", 0644, &broker->error); /* fits in a full /run */

    (void)cgroup_filter_id(broker->pool, tenant->cgroup, &filter, &broker->error);
    limits_allow(broker->pool, &broker->node, &fence->files, &limits);
    int r = systemd_limit(broker, tenant->slice, &limits, LIMIT_DEVICES | LIMIT_CPUS);
    if (r >= 0 && tenant->active)
        r = read_back(tenant, fence, filter);
    if (r < 0)
        return r;
    if (!tenant->holdings.fenced)
        limit_scopes(tenant, LIMIT_ALL, false);
    else if (tenant->holdings.fence.device_stamp != fence->device_stamp)
        limit_scopes(tenant, LIMIT_DEVICES, false);
    return 0;
}

static int set(struct tenant *tenant, bool with_shared, bool force)
{
    struct broker *broker = tenant->broker;
    const struct fence *old = &tenant->holdings.fence;
    struct fence fence;
    struct error unsaved;

    EACH (scope, tenant->scopes.at, tenant->scopes.n)
        with_shared |= scope->stays;
    fence_compute(broker->pool, &broker->node, &tenant->holdings, with_shared, &fence);

    bool moves = force || !in_force(tenant, &fence);
    if (!moves && old->has_shared == fence.has_shared &&
        idset_equal(&old->shared_cpus, &fence.shared_cpus))
        return 0;
    int r = moves ? apply(tenant, &fence) : 0;
    /* The fence stands even if /run is too full to say so. */
    if (r >= 0 && store_save_fence(&broker->store, tenant->uid, &fence, &unsaved) < 0)
        log_problem("%s", unsaved.text);
    return r;
}

/* An idle slice can wait for its next login, unless a grant has to enter or leave it. */
static bool can_wait(const struct tenant *tenant, bool fenced)
{
    const struct holdings *holdings = &tenant->holdings;

    return !tenant->active && !holdings_have(holdings, GRANT_BOOKED) &&
           !(holdings->fenced ? holdings->fence.files.n || holdings_have(holdings, GRANT_ENDING)
                              : fenced);
}

static int set_or_lift(struct tenant *tenant, unsigned how)
{
    struct broker *broker = tenant->broker;
    const struct holdings *holdings = &tenant->holdings;
    struct settings settings;

    bool fenced = access(fence_path(tenant), F_OK) == 0; /* even if its record does not read */
    /* While the policy cannot be applied, a user stays fenced or unfenced as before. */
    bool known = broker_settings_of_uid(broker, tenant->uid, &settings) >= 0;
    bool exempt = known ? settings.of[SET_EXEMPT].value : !fenced && !(how & FENCE_NEEDED);
    if (exempt || !broker_enforces(broker))
        return fenced ? lift(tenant) : 0;
    if (!broker->node.surveyed)
        return fail(&broker->error, EINVAL, "%s", or_else(broker->node.problem, "no inventory"));

    if (!(how & FENCE_NEEDED) && can_wait(tenant, fenced))
        return 0;
    bool with_shared = known ? no_grant_rule(&settings, broker->node.source) != NO_GRANT_DENY
                             : holdings->fence.has_shared;
    return set(tenant, with_shared, how & FENCE_FORCE);
}

int fence_sync(struct broker *broker, uid_t uid, unsigned how)
{
    AUTO_FD int lock = broker_lock(broker, LOCK_USER, uid);
    struct tenant tenant = {.broker = broker,
                            .uid = uid,
                            .slice = unit_slice_name(broker->pool, uid),
                            .cgroup = cgroup_of_user(broker->pool, uid, NULL)};

    if (lock < 0)
        return lock;
    broker_refresh(broker);
    int r = store_load_holdings(&broker->store, uid, &tenant.holdings, &broker->error);
    if (r >= 0 && tenant.holdings.damaged_ids.n)
        r = salvage_grants(broker, &tenant.holdings);
    if (r < 0)
        return r;

    tenant.active = slice_is_active(broker, uid);
    tenant.scopes = scopes_forget_dead(broker, uid);
    r = set_or_lift(&tenant, how);
    EACH (grant, tenant.holdings.grants, tenant.holdings.n_grants) {
        if (r < 0 || grant->state != GRANT_BOOKED)
            continue;
        grant->state = GRANT_ACTIVE;
        r = store_save_grant(&broker->store, grant, &broker->error);
    }
    return r;
}
