/* Starts a scope, and has the kernel confirm it. */
#pragma once

#include "pam_gres/confine/unit.h"

/* Gives the scope its unit and its cgroup, below the cgroup of a slice. Either may be NULL. */
int scope_locate(struct pool *pool, struct scope *scope, const char *slice, const char *unit,
                 struct error *error);

/*
 * Moves the process into a new scope, and verifies that. `unit` lacks its name, slice and limits.
 * With a NULL `node`, as in audit mode, the scope gets no limits.
 */
int scope_start(struct pool *pool, sd_bus *bus, const struct node *node, const struct scope *scope,
                struct new_scope unit, struct error *error);

/*
 * Fails unless the process is in the scope and the scope's limits took: -EPERM for a limit. Only
 * the calling process can also try each device.
 */
int scope_verify(struct pool *pool, const struct node *node, const struct scope *scope, pid_t pid,
                 struct error *error);
