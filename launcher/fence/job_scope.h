/* The scope of a job that we confine, because its scheduler does not. */
#pragma once

#include "launcher/state/places.h"
#include "launcher/state/view.h"

/*
 * Moves a process that is to become the job, or one of its tasks, into a new scope, and records
 * the scope. Without `is_only`, the scope's name has the pid. Fails if the job is ending.
 */
int job_scope_start(struct view *view, const struct grant *job, pid_t process, bool is_only);
/* What that scope's record has. `task` is 0 for the job's only scope. */
struct scope job_scope_describe(struct view *view, const struct grant *job, pid_t task);

/* Stops the slices of ended jobs, and lifts the others' limits if nothing is enforced. */
void job_slices_tidy(struct view *view);
