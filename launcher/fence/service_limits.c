#include "launcher/fence/service_limits.h"

#include "launcher/fence/inner_slices.h"
#include "launcher/records/systemd.h"
#include "launcher/util/inner_slice.h"
#include "pam_gres/base/quantity.h"
#include "pam_gres/confine/cgroup.h"

/* These limits are read from the kernel, which has them for a user's own services too. */
static const struct {
    const char *file, *property;
} amounts[] = {
    {"memory.max", "MemoryMax"},          {"memory.high", "MemoryHigh"},
    {"memory.swap.max", "MemorySwapMax"}, {"pids.max", "TasksMax"},
    {"cpu.max", "CPUQuotaPerSecUSec"},
};

/* The cgroup and its ancestors, except those that hold all services or all of a user's work. */
static struct strv levels_of(struct pool *pool, const char *cgroup)
{
    struct strv levels = {0};
    int shared = after_prefix(cgroup, "/user.slice/user-") ? 2
                 : after_prefix(cgroup, "/system.slice/")  ? 1
                                                           : 0;
    const char *slash = cgroup;

    while (slash && *slash) {
        slash = strchrnul(slash + 1, '/');
        if (shared-- <= 0)
            strv_add(pool, &levels, pool_strndup(pool, cgroup, (size_t)(slash - cgroup)));
    }
    return levels;
}

/* The lowest value of `file` on any level. In cpu.max, the quota is followed by its period. */
static uint64_t least_amount(struct pool *pool, const struct strv *levels, const char *file)
{
    uint64_t least = UINT64_MAX;
    int64_t amount, period;

    EACH_STRING (level, *levels) {
        const char *text = or_else(file_value(pool, CGROUP_ROOT "%s/%s", *level, file), "");
        if (!scan_number(&text, &amount))
            continue;
        if (parse_number(after_prefix(text, " "), INT32_MAX, &period) && period)
            amount = amount * USEC_PER_SEC / period;
        least = (uint64_t)amount < least ? (uint64_t)amount : least;
    }
    return least;
}

static struct idset cpus_of_levels(struct pool *pool, const struct strv *levels)
{
    struct idset cpus = {0};

    EACH_STRING (level, *levels) {
        const char *list = file_value(pool, CGROUP_ROOT "%s/cpuset.cpus", *level);
        if (list && *list)
            (void)idset_parse(list, &cpus, &(struct error){0});
    }
    return cpus;
}

struct idset service_cpus(struct pool *pool, const char *slice, const char *from)
{
    const char *service = service_of_cgroup(pool, from);
    struct strv levels = levels_of(pool, service ? service : slice);

    return inner_slice_parse(basename(slice), SLICE_OF_SERVICE, &(uid_t){0})
               ? cpus_of_levels(pool, &levels)
               : (struct idset){0};
}

static int copy_limits(struct view *view, const char *service, const char *slice)
{
    struct strv levels = levels_of(view->pool, service), units = {0};
    struct limits limits = {.cpus = cpus_of_levels(view->pool, &levels)};
    struct amount values[ARRAY_SIZE(amounts)];

    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
        values[i] = (struct amount){amounts[i].property,
                                    least_amount(view->pool, &levels, amounts[i].file)};
    /* Only the system's manager can set filters. Those of pam_gres's own slices are not copied. */
    EACH_STRING (level, levels)
        if (!strstr(*level, "/user@") && !inner_slice_parse(basename(*level), "", &(uid_t){0}))
            strv_add(view->pool, &units, basename(*level));
    int r = systemd_copy_limits(view, &units, values, ARRAY_SIZE(values), slice);
    return r < 0 || idset_empty(&limits.cpus) ? r : systemd_limit(view, slice, &limits, LIMIT_CPUS);
}

int service_slice_find(struct view *view, uid_t uid, const char *from, const char **ret)
{
    const char *service = service_of_cgroup(view->pool, from);
    const char *unit = cgroup_unit_in_slice(view->pool, from, uid);
    struct stat status;

    *ret = cgroup_of_user(view->pool, uid,
                          inner_slice_parse(unit, SLICE_OF_SERVICE, &(uid_t){0}) ? unit : NULL);
    /* A submitted run's limits are those of its lease. */
    if (!service || after_prefix(basename(service), "gres-submit-"))
        return 0;
    if (stat(pool_printf(view->pool, CGROUP_ROOT "%s", service), &status) < 0)
        return fail_errno(&view->error, "cannot read the limits of %s", basename(service));
    /* Each start of a service has a new cgroup. The commands that leave it share one slice. */
    unit = inner_slice_name(view->pool, uid, SLICE_OF_SERVICE, status.st_ino);
    *ret = cgroup_of_user(view->pool, uid, unit);
    return inner_slice_keep(view, unit) ? 0 : copy_limits(view, service, unit);
}
