/* The order in which the kernel's out-of-memory killer chooses. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

/*
 * Makes the process and its later children the first choice, if it is in the cgroup or that is
 * NULL. Done with CAP_SYS_RESOURCE, this cannot be undone without it.
 */
int oom_choose_first(struct pool *pool, pid_t pid, const char *cgroup, struct error *error);
