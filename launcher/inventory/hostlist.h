/* Slurm's host lists, which also name files: gpu[01-04,07], /dev/nvidia[0-3]. */
#pragma once

#include "pam_gres/base/error.h"
#include "pam_gres/base/text.h"

#define HOSTLIST_LIMIT 65536

/* Appends the names in written order. Fails, without building them, past `limit` names. */
int hostlist_expand(struct pool *pool, const char *list, size_t limit, struct strv *names,
                    struct error *error);

/* Returns 1 or 0 without expanding the list, or fails if the list is malformed. */
int hostlist_contains(struct pool *pool, const char *list, const char *name, struct error *error);
