/* Carries the limits of a service over to a command that leaves it for a scope. */
#pragma once

#include "launcher/state/view.h"

/*
 * The cgroup of the slice in which a process from the cgroup `from` gets its scope: the user's own,
 * or one in it that has the limits of the process's service. Needs LOCK_USER.
 */
int service_slice_find(struct view *view, uid_t uid, const char *from, const char **ret);

/* The CPUs that the service holds that slice to; none if it does not. */
struct idset service_cpus(struct pool *pool, const char *slice, const char *from);
