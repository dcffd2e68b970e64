#include "pam_gres/confine/limits.h"

#include <sched.h>

#include "pam_gres/confine/cgroup.h"

int limits_allow(struct pool *pool, const struct node *node, const struct strv *files,
                 struct limits *limits)
{
    EACH_STRING (entry, node->open_devices)
        if (strv_add(pool, &limits->devices, *entry) < 0)
            return -ENOMEM;
    EACH_STRING (file, *files) {
        const struct device *device = node_find_device(node, *file);
        if (device && device->number && strv_add_new(pool, &limits->devices, device->number) < 0)
            return -ENOMEM;
    }
    return 0;
}

int limits_of_scope(struct pool *pool, const struct node *node, const struct scope *scope,
                    struct limits *ret)
{
    *ret = (struct limits){.cpus = scope->cpus, .memory = scope->memory};
    return scope->grants.n ? limits_allow(pool, node, &scope->files, ret) : 0;
}

int fence_compute(struct pool *pool, const struct node *node, const struct holdings *holdings,
                  bool with_shared, struct fence *ret)
{
    *ret = (struct fence){.has_shared = with_shared, .device_stamp = node_device_stamp(node)};
    EACH (grant, holdings->grants, holdings->n_grants) {
        if (grant->state == GRANT_ENDING)
            continue;
        if (grant_add_files(pool, grant, &ret->files) < 0)
            return -ENOMEM;
        if (!grant->suspended) /* or its CPUs may be another job's by now */
            idset_merge(&ret->cpus, &grant->cpus);
        /* A job that is only reported has CPUs too; they are just not known yet. */
        ret->has_shared |= idset_empty(&grant->cpus) && grant->state != GRANT_REPORTED;
    }
    ret->has_shared |= idset_empty(&ret->cpus);
    if (ret->has_shared) {
        ret->shared_cpus = node->shared_cpus;
        idset_merge(&ret->cpus, &node->shared_cpus);
    }
    return 0;
}

static int64_t memory_of_grant(const struct grant *grant, const struct scopes *scopes, int64_t cap)
{
    int64_t most = grant->kind == GRANT_RUN || grant->kind == GRANT_SUBMIT
                       ? grant->memory
                       : lower_limit(cap, grant->memory);

    EACH (scope, scopes->at, scopes->n) {
        int64_t own = lower_limit(scope->memory, grant->memory);
        bool outside = scope->in_job || cgroup_within(scope->cgroup, "/system.slice");
        if (most && !outside && strv_has(&scope->grants, grant->id))
            most = own ? max_of(most, own) : 0;
    }
    return most;
}

int64_t fence_memory(const struct holdings *holdings, const struct scopes *scopes, bool has_shared,
                     struct memory_terms terms)
{
    int64_t sum = has_shared ? terms.shared : 0;
    bool unlimited = has_shared && !terms.shared;

    EACH (grant, holdings->grants, holdings->n_grants) {
        /* The memory of a job that is only reported is not known yet, and no login has it. */
        if (grant->partial && idset_empty(&grant->cpus))
            continue;
        int64_t own = memory_of_grant(grant, scopes, terms.login);
        unlimited |= !own || __builtin_add_overflow(sum, own, &sum);
    }
    return unlimited ? 0 : sum;
}

int64_t fence_memory_step(int64_t old, int64_t wanted, int64_t in_use, int64_t leftover)
{
    if (!wanted || (old && old <= wanted))
        return wanted;
    return lower_limit(old, wanted + (in_use > wanted ? in_use : leftover));
}

bool fence_is_current(const struct fence *fence, const struct node *node)
{
    return fence->device_stamp == node_device_stamp(node) &&
           (!fence->has_shared || idset_equal(&fence->shared_cpus, &node->shared_cpus));
}

int process_pin(const struct idset *cpus)
{
    cpu_set_t mask[IDSET_SIZE / CPU_SETSIZE] = {0};

    EACH_ID (cpu, cpus)
        CPU_SET_S(cpu, sizeof(mask), mask);
    return sched_setaffinity(0, sizeof(mask), mask);
}
