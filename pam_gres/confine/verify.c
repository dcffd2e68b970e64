#include "pam_gres/confine/verify.h"

#include <fcntl.h>

#include "pam_gres/confine/cgroup.h"

enum device_access device_access(const char *path)
{
    struct stat status;

    /* The filter answers EPERM; file modes answer EACCES, and they can change. */
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0) {
        if (errno == EPERM)
            return DEVICE_DENIED;
        return errno == ENOENT ? DEVICE_ABSENT : DEVICE_UNKNOWN;
    }
    if (stat(path, &status) < 0)
        return DEVICE_UNKNOWN;
    return S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) ? DEVICE_ALLOWED : DEVICE_ABSENT;
}

int verify_only(struct pool *pool, const struct node *node, const struct strv *files,
                struct error *error)
{
    struct strv numbers = {0}; /* two paths can name one device */

    EACH_STRING (file, *files) {
        const struct device *device = node_find_device(node, *file);
        if (device && device->number && strv_add(pool, &numbers, device->number) < 0)
            return fail_memory(error);
    }
    EACH (device, node->devices, node->n_devices) {
        if (strv_has(files, device->path) || strv_has(&numbers, device->number))
            continue;
        enum device_access access = device_access(device->path);
        /* Without root, a file mode answers first and hides the filter's verdict. */
        if (access == DEVICE_ALLOWED || (access == DEVICE_UNKNOWN && geteuid() == 0))
            return fail(error, EPERM, "the device filter did not take: %s can be opened",
                        device->path);
    }
    return 0;
}

int verify_reachable(const struct strv *files, struct error *error)
{
    EACH_STRING (file, *files)
        if (device_access(*file) == DEVICE_DENIED)
            return fail(error, EPERM, "the device filter did not take: %s is granted but denied",
                        *file);
    return 0;
}

int verify_cpus(struct pool *pool, const char *cgroup, const struct idset *cpus,
                struct error *error)
{
    struct idset actual;

    if (idset_empty(cpus))
        return 0;
    int r = cgroup_cpus(pool, cgroup, &actual, error);
    if (r >= 0 && (idset_empty(&actual) || !idset_within(&actual, cpus)))
        return fail(error, EPERM, "the cpuset did not take: %s runs on CPUs %s, not on %s", cgroup,
                    or_else(idset_format(pool, &actual), "?"),
                    or_else(idset_format(pool, cpus), "?"));
    return r;
}

int verify_memory(struct pool *pool, const char *cgroup, int64_t memory, struct error *error)
{
    int64_t actual = memory && cgroup ? cgroup_memory_limit(pool, cgroup) : 0;

    if (memory && (!actual || actual > memory))
        return fail(error, EPERM, "the memory limit did not take on %s", or_else(cgroup, "?"));
    return 0;
}

int verify_filter_attached(struct pool *pool, const char *cgroup, uint32_t own, struct error *error)
{
    uint32_t id;
    int r = cgroup_filter_id(pool, cgroup, own, &id, error);

    if (r >= 0 && !id)
        return fail(error, EPERM, "the device filter did not take: none is attached to %s", cgroup);
    return r;
}

int verify_fence(struct pool *pool, uid_t uid, const struct fence *fence, struct error *error)
{
    const char *slice = cgroup_of_user(pool, uid, NULL);
    int r = verify_filter_attached(pool, slice, fence->own_filter, error);

    if (r >= 0)
        r = verify_cpus(pool, slice, &fence->cpus, error);
    return r < 0 ? r : verify_memory(pool, slice, fence->memory, error);
}
