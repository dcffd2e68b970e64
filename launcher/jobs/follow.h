/* A job's logins follow it: they stop when it is suspended, and hear why it ends. */
#pragma once

#include "launcher/state/view.h"

/*
 * Brings the logins in line with the job, waits until the scheduler next acts on it, and finds out
 * why. The job needs a freezer. Without a cause it also returns once the logins are gone.
 */
int job_follow(struct view *view, const struct grant *job);

/* Whether a login or a command of the job is on record; with `live`, one that has a process. */
bool job_has_logins(struct view *view, const struct grant *job, bool live);

/*
 * Asks the scheduler, briefly, why the job is over. NULL if it is not, or if there is no answer;
 * the grant then gets whatever else the answer has.
 */
const char *job_ask_cause(struct view *view, const struct grant *job);
