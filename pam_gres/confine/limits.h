/* The unit properties that confine a scope or a slice. */
#pragma once

#include "pam_gres/grant/store.h"

struct limits {
    struct strv devices; /* DeviceAllow=, under DevicePolicy=strict; none: no filter */
    struct idset cpus;   /* AllowedCPUs=; empty: those of the parent */
    int64_t memory;      /* MemoryMax=; 0: no limit */
};

/* systemd has only an allow-list: all that is no GRES, and then these GRES files by number. */
int limits_allow(struct pool *pool, const struct node *node, const struct strv *files,
                 struct limits *limits);

/* A scope that is not filtered gets no limit but its memory: the fence holds it. */
int limits_of_scope(struct pool *pool, const struct node *node, const struct scope *scope,
                    struct limits *ret);

/* Whether the fence was made from the node as it is now. */
bool fence_is_current(const struct fence *fence, const struct node *node);

/* Keeps this process on the CPUs until it chooses otherwise. Returns -1 with errno on failure. */
int process_pin(const struct idset *cpus);
