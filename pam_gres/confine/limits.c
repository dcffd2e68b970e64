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
    return scope_is_filtered(scope) ? limits_allow(pool, node, &scope->files, ret) : 0;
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
