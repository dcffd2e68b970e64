/* The kernel's dmem controller, which limits a cgroup's memory in a region of a device. */
#pragma once

#include "pam_gres/base/pool.h"

/*
 * The region of the GPU at this PCI address, in the text of dmem.capacity. NULL if the GPU has none
 * or several. Pure.
 */
const char *dmem_region_of(struct pool *pool, const char *capacity, const char *pci);

/* The region's bytes in the text of a dmem file, which may be NULL. 0 for none, or "max". Pure. */
int64_t dmem_bytes(struct pool *pool, const char *table, const char *region);

/* The cgroup's own limit, or 0. */
int64_t dmem_limit_of(struct pool *pool, const char *cgroup, const char *region);

/* Sets the limit, or with 0 lifts it, and reads it back. Returns why it did not take, or NULL. */
const char *dmem_limit(struct pool *pool, const char *cgroup, const char *region, int64_t bytes);
