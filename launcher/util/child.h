/* Children with a deadline, for what can hang. Nobody waits for one that has been killed. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/error.h"
#include "pam_gres/base/pool.h"

/* Returns the exit status. At the deadline it kills the child's process group: -ETIMEDOUT. */
int child_await(pid_t pid, const char *name, int64_t deadline, struct error *error);

/* The text that a child has written to a file in memory. */
int child_output(struct pool *pool, int fd, const char *name, const char **ret,
                 struct error *error);

/* Calls `run` in a forked child, and returns its text. Hold no lock: the child would keep it. */
int child_run(struct pool *pool, const char *name, const char *(*run)(void *data), void *data,
              int64_t deadline, const char **ret, struct error *error);
