#include "launcher/util/inner_slice.h"

#include <inttypes.h>

#include "pam_gres/base/quantity.h"

const char *inner_slice_name(struct pool *pool, uid_t uid, const char *kind, uint64_t number)
{
    return pool_printf(pool, "user-%u-%s%.0" PRIx64 ".slice", uid, kind, number);
}

bool inner_slice_parse(const char *unit, const char *kind, uid_t *ret_owner)
{
    const char *rest = after_prefix(or_else(unit, ""), "user-");
    int64_t uid;

    if (!rest || !scan_number(&rest, &uid) || uid >= UINT32_MAX || *rest++ != '-')
        return false;
    *ret_owner = (uid_t)uid;
    size_t length = strspn(rest, "0123456789abcdefghijklmnopqrstuvwxyz");
    return streq(rest + length, ".slice") && (*kind ? after_prefix(rest, kind) != NULL
                                                    : after_prefix(rest, SLICE_OF_CONTAINER) ||
                                                          after_prefix(rest, SLICE_OF_DAEMONS) ||
                                                          after_prefix(rest, SLICE_OF_SERVICE));
}

const char *service_of_cgroup(struct pool *pool, const char *cgroup)
{
    char *path = pool_strdup(pool, or_else(cgroup, ""));

    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0')
        if (ends_with(slash, ".service"))
            return after_prefix(slash, "/user@") ? NULL : path;
    return NULL;
}
