/* The scope of a job that we confine, because its scheduler does not. */
#pragma once

#include "launcher/state/places.h"
#include "launcher/state/view.h"

/*
 * Moves a process that is to become the job, or one of its tasks, into a new scope, and records
 * that. Unless it `is_only` one, the scope's name has its pid. Fails if the job is ending.
 */
int job_scope_start(struct view *view, const struct grant *job, pid_t process, bool is_only);
/* Adds the running job scopes that have no record: a version without such records made them. */
void job_scopes_find(struct view *view, const struct holdings *holdings, struct places *places);

/* Stops the slices of ended jobs, and lifts the others' limits if nothing is enforced. */
void job_slices_tidy(struct view *view);
