/* What an epilog does. It runs as root, and works without gresd. */
#pragma once

#include "launcher/state/view.h"

/* What a hook exits with if its scheduler has to take note: see the scripts in conf/hooks. */
#define EXIT_FOR_GOOD 3

/* Ends the hook after a time that schedulers put up with. */
void hook_limit_time(void);

/*
 * grant_end(), for a job whose devices the scheduler is about to give to another. Returns -EBUSY
 * if its user may still have them; if the hook's time runs out first, it exits with EXIT_FOR_GOOD.
 */
int job_take_back(struct view *view, const struct grant *job, const char *reason);

/* Finds the job's grant, if it has one, and takes it back. */
int job_ends(struct view *view, const struct job_event *event, const char *reason);
