/* The read-back: systemd reports success even when a filter or a cpuset does not take. */
#pragma once

#include "pam_gres/grant/store.h"

enum device_access { DEVICE_DENIED, DEVICE_ALLOWED, DEVICE_ABSENT, DEVICE_UNKNOWN };

/* The device filter's verdict for this process. It opens nothing, so no driver wakes. */
enum device_access device_access(const char *path);

/* Fails if this process can reach a GRES file outside `files`. */
int verify_only(struct pool *pool, const struct node *node, const struct strv *files,
                struct error *error);

/* Fails if the filter keeps this process from one of `files`. */
int verify_reachable(const struct strv *files, struct error *error);

/* Fails unless the cgroup runs on `cpus` or on some of them. An empty set asks for nothing. */
int verify_cpus(struct pool *pool, const char *cgroup, const struct idset *cpus,
                struct error *error);

/* Fails unless the cgroup's memory limit is this one or lower. 0 asks for nothing. */
int verify_memory(struct pool *pool, const char *cgroup, int64_t memory, struct error *error);

/* For a cgroup whose filter this process cannot feel: fails unless systemd's and `own` are on. */
int verify_filter_attached(struct pool *pool, const char *cgroup, uint32_t own,
                           struct error *error);

/* Checks from outside that the user's slice has a filter, and the fence's CPUs and memory. */
int verify_fence(struct pool *pool, uid_t uid, const struct fence *fence, struct error *error);
