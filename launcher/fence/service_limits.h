/* Carries the limits of a service over to a command that leaves it for a scope. */
#pragma once

#include "launcher/state/view.h"

/*
 * Finds the cgroup of the slice in which a process from the cgroup `from` gets its scope. That is
 * the user's slice, or an inner slice that has the limits of the process's service. Needs
 * LOCK_USER.
 */
int service_slice_find(struct view *view, uid_t uid, const char *from, const char **ret);

/* The CPUs to which the service limits that slice. Empty if the service sets no such limit. */
struct idset service_cpus(struct pool *pool, const char *slice, const char *from);
