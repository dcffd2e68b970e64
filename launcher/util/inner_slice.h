/* The names of slices inside a user's fence: user-UID-KINDNUMBER.slice. Pure. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/pool.h"

#define SLICE_OF_CONTAINER "docker" /* one for each, as a container's parent must be a slice */
#define SLICE_OF_DAEMONS "reserved" /* for what gres fence lets a daemon start */
#define SLICE_OF_SERVICE "service"  /* has the limits of a service that gres run has left */

/* A `number` of 0 is left out. */
const char *inner_slice_name(struct pool *pool, uid_t uid, const char *kind, uint64_t number);

/* Whether the unit, which may be NULL, is a slice of that kind; "" stands for any. */
bool inner_slice_parse(const char *unit, const char *kind, uid_t *ret_owner);

/* The cgroup of the innermost service that this one is or lies in, but for a user's manager. */
const char *service_of_cgroup(struct pool *pool, const char *cgroup);
