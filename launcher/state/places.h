/* Where a user's processes are: the slice, and the scopes on record, which may lie outside it. */
#pragma once

#include "launcher/state/view.h"

struct places {
    const char *slice;    /* its cgroup */
    bool active;          /* a process is in the slice */
    struct scopes scopes; /* those that have a process, and all slices */
    struct strv dead;     /* the units of the others */
};

int places_load(struct view *view, uid_t uid, struct places *ret);

/* The cgroups that together hold the processes in one grant's scopes, or with NULL all of them. */
struct strv places_cgroups(struct pool *pool, const struct places *places, const char *grant_id);

/* Appends the paths of the units in the slice, with a service's slice replaced by its scopes. */
int fence_list_units(struct pool *pool, const char *slice, struct strv *paths);

/* The scope that a cgroup is or lies in, or NULL. */
const struct scope *places_scope_of(const struct places *places, const char *cgroup);

/* Whether a process is in the user's slice. */
bool slice_is_active(struct view *view, uid_t uid);

/*
 * Whether work that was started in the lease still runs; for a submitted run, whether a container
 * does. The witness is a process of it, or 0.
 */
bool places_keep_lease(struct pool *pool, const struct places *places, const struct grant *lease,
                       pid_t *ret_witness);

/* Whether the end of a grant sends, or has sent, SIGTERM to all in this unit. */
bool scope_is_being_ended(const struct store *store, uid_t uid, const char *unit);
