/*
 * Before version 250, systemd detaches its device filters while it reloads or executes itself
 * again. There a second filter, with the same list, holds each fence and each job's scope. On a
 * later systemd these functions attach nothing.
 */
#pragma once

#include "launcher/holders/screens.h"

bool own_filter_is_needed(const struct node *node);

/*
 * Under LOCK_USER: has the filter on the user's slice allow the fence's files, and puts its id in
 * the fence. A slice that is not running gets its cgroup now, which systemd takes over later. After
 * a failure the id is one that no filter has, so that the fence does not read back.
 */
int own_filter_hold_fence(struct view *view, const struct holdings *old, struct fence *fence,
                          const struct screens *screens, struct error *error);

/* verify_fence() under LOCK_USER, for a slice that may have been made anew since its last sync. */
int own_filter_verify_fence(struct view *view, const struct holdings *holdings);

/* The same filter for a scope that lies in no fence; for any other scope it does nothing. */
int own_filter_hold_scope(struct view *view, const struct scope *scope, bool lift);

void own_filter_lift(struct view *view, const char *cgroup);

/* Frees the filters of cgroups that are gone, and all of them if none is wanted. */
void own_filters_tidy(struct view *view);
