/* The cgroups below one, and the processes in them. */
#pragma once

#include "launcher/util/process.h"

/* Appends the names of the cgroups directly below this one. One that is gone has none. */
int cgroup_children(struct pool *pool, const char *cgroup, struct strv *names);

/*
 * Appends the processes in the cgroup and below it, but for the cgroups that `except` names. After
 * a failure it has those that it could list; -ELOOP says that some are nested too deep.
 */
int pids_in_cgroup(struct pool *pool, const char *cgroup, const struct strv *except,
                   struct pids *pids);

/* The number after the key in one of the kernel's tables, which may be NULL; else 0. */
int64_t statistic(const char *table, const char *key);

/* The bytes that it uses, less the files that the kernel can drop; 0 if it does not read. */
int64_t cgroup_memory_in_use(struct pool *pool, const char *cgroup);

/* The microseconds of CPU time that it has had; 0 if it does not read. */
int64_t cgroup_cpu_time(struct pool *pool, const char *cgroup);

/* Has the kernel kill all in the cgroup and below it at once. False if it cannot. */
bool cgroup_kill(struct pool *pool, const char *cgroup);

/* These three return false, with errno, if they cannot. */
bool cgroup_write(struct pool *pool, const char *cgroup, const char *file, const char *value);
/* Has the kernel stop all in it, or let them go on. */
bool cgroup_freeze(struct pool *pool, const char *cgroup, bool frozen);
/* Makes a controller that systemd does not know reach the cgroup. */
bool cgroup_enable(struct pool *pool, const char *cgroup, const char *controller);
