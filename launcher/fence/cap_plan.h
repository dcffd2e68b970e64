/* Which cgroups of a user get a limit on GPU memory, and how much. Pure. */
#pragma once

#include "launcher/state/places.h"

/* What one grant may use of one GPU. */
struct allowance {
    const char *grant;
    const char *gpu; /* its dmem region, or for the driver its UUID */
    enum keeping way;
    int64_t bytes; /* 0 for all */
};

struct allowances {
    struct allowance *at;
    size_t n;
};

struct cap {
    const char *cgroup, *gpu;
    enum keeping way;
    int64_t bytes; /* 0 if it is being lifted */

    /* On record */
    int64_t inode;       /* a cgroup that is made anew has no limit */
    int64_t in_force;    /* the limit that it has, or may have; 0 for none */
    int64_t tried;       /* monotonic */
    const char *problem; /* why it is not in force, or NULL */
};

struct caps {
    struct cap *at;
    size_t n;
};

/* `job_limits` is the text of a job's dmem.max, or NULL. */
void allowances_add(struct pool *pool, const struct inventory *inventory, const struct grant *grant,
                    const char *job_limits, struct allowances *allowances);

/*
 * Each scope with grants of its own gets their sum, and with `has_fence` the slice gets the sum of
 * all. The logins that follow the reservations have only the slice's limit, which they share.
 */
struct caps caps_plan(struct pool *pool, const struct allowances *allowances,
                      const struct places *places, bool has_fence);

/* Whether it keeps its cgroup from memory that the user has been granted. */
bool cap_is_too_low(const struct cap *cap, const struct allowances *allowances);

struct cap *caps_find(const struct caps *caps, const char *cgroup, const char *gpu);
