/* What the kernel says about control groups. Paths are as in /proc/PID/cgroup. */
#pragma once

#include <sys/types.h>

#include "pam_gres/base/file.h"
#include "pam_gres/base/idset.h"

/* Fails, saying what to do, unless the node runs cgroup v2 alone. */
int cgroup_check_version(struct error *error);

/* NULL if the process is gone. */
const char *cgroup_of_process(struct pool *pool, pid_t pid);

/* The user's slice, or with a unit, that unit in it. */
const char *cgroup_of_user(struct pool *pool, uid_t uid, const char *unit);

/* The unit directly in the user's slice that the cgroup is or lies in; NULL if outside it. */
const char *cgroup_unit_in_slice(struct pool *pool, const char *cgroup, uid_t uid);

/* Whether the cgroup, which may be NULL, is `outer` or lies in it. */
bool cgroup_within(const char *cgroup, const char *outer);

/* Whether a process is in it, or below it. One that is there and does not read may have one. */
bool cgroup_populated(struct pool *pool, const char *cgroup);

/* The CPUs that it can really use. Fails if the cpuset controller does not reach it. */
int cgroup_cpus(struct pool *pool, const char *cgroup, struct idset *ret, struct error *error);

/* memory.max in bytes, or 0 if there is no limit. */
int64_t cgroup_memory_limit(struct pool *pool, const char *cgroup);

/* Its newest device filter other than `own`, or 0. Fails if it lacks `own`, unless that is 0. */
int cgroup_filter_id(struct pool *pool, const char *cgroup, uint32_t own, uint32_t *ret,
                     struct error *error);
