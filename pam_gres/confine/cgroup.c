#include "pam_gres/confine/cgroup.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "pam_gres/base/quantity.h"

#define MOST_FILTERS 64 /* the kernel's limit for one cgroup */

int cgroup_check_version(struct error *error)
{
    struct statfs mounted;

    if (statfs(CGROUP_ROOT, &mounted) < 0 || mounted.f_type != CGROUP2_SUPER_MAGIC)
        return fail(
            error, ENOTSUP,
            "the node does not run cgroup v2; boot it with systemd.unified_cgroup_hierarchy=1");
    return 0;
}

const char *cgroup_of_process(struct pool *pool, pid_t pid)
{
    const char *table = file_value(pool, "/proc/%d/cgroup", pid);
    if (!table)
        return NULL;

    /* The kernel lists the unified hierarchy last, and allows no newline in a cgroup's name. */
    const char *newline = strrchr(table, '\n');
    return after_prefix(newline ? newline + 1 : table, "0::");
}

const char *cgroup_of_user(struct pool *pool, uid_t uid, const char *unit)
{
    return pool_printf(pool, "/user.slice/user-%u.slice%s%s", uid, unit ? "/" : "",
                       or_else(unit, ""));
}

const char *cgroup_unit_in_slice(struct pool *pool, const char *cgroup, uid_t uid)
{
    const char *slice = cgroup_of_user(pool, uid, "");
    const char *inside = cgroup && slice ? after_prefix(cgroup, slice) : NULL;
    return inside ? pool_strndup(pool, inside, strcspn(inside, "/")) : NULL;
}

bool cgroup_within(const char *cgroup, const char *outer)
{
    const char *rest = cgroup ? after_prefix(cgroup, outer) : NULL;
    return rest && (!*rest || *rest == '/');
}

bool cgroup_populated(struct pool *pool, const char *cgroup)
{
    struct error ignored;
    struct file events;

    int r = file_read(pool, pool_printf(pool, CGROUP_ROOT "%s/cgroup.events", cgroup), &events,
                      &ignored);
    return r < 0 ? !is_absent(r) : strstr(events.data, "populated 1") != NULL;
}

int cgroup_cpus(struct pool *pool, const char *cgroup, struct idset *ret, struct error *error)
{
    if (!cgroup)
        return fail_memory(error);

    const char *list = file_value(pool, CGROUP_ROOT "%s/cpuset.cpus.effective", cgroup);
    if (!list)
        return fail(error, ENOENT, "the cpuset did not take: the controller does not reach %s",
                    cgroup);
    return idset_parse(list, ret, error);
}

int64_t cgroup_memory_limit(struct pool *pool, const char *cgroup)
{
    int64_t bytes = 0;

    (void)parse_number(file_value(pool, CGROUP_ROOT "%s/memory.max", cgroup), INT64_MAX, &bytes);
    return bytes;
}

int cgroup_filter_id(struct pool *pool, const char *cgroup, uint32_t own, uint32_t *ret,
                     struct error *error)
{
    const char *path = cgroup ? pool_printf(pool, CGROUP_ROOT "%s", cgroup) : NULL;
    uint32_t ids[MOST_FILTERS] = {0}, found = *ret = 0;
    union bpf_attr query;

    if (!path)
        return fail_memory(error);
    AUTO_FD int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    memset(&query, 0, sizeof(query));
    query.query.target_fd = (uint32_t)directory;
    query.query.attach_type = BPF_CGROUP_DEVICE;
    query.query.prog_ids = (uintptr_t)ids;
    query.query.prog_cnt = MOST_FILTERS;
    if (directory < 0 || syscall(SYS_bpf, BPF_PROG_QUERY, &query, sizeof(query)) < 0)
        return fail_errno(error, "cannot ask the kernel for the device filter of %s", cgroup);
    EACH (id, ids, query.query.prog_cnt)
        *(*id == own ? &found : ret) = *id;
    return found == own ? 0 : fail(error, EPERM, "gresd's own device filter is not on %s", cgroup);
}
