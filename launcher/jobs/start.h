/* What a prolog does. It runs as root, and works without gresd. */
#pragma once

#include "launcher/state/view.h"

/*
 * Where the scheduler picks the GRES: records what the prolog knows, and asks only if the records
 * contradict that. Returns -EBUSY if an earlier job's user may still have one of the devices.
 */
int job_start_reported(struct view *view, const struct job_event *job);

/* The same if the records show nothing in the job's way; otherwise it fails and changes nothing. */
int job_start_reported_plainly(struct view *view, const struct job_event *job);

/*
 * Where it leaves that to us: picks the job's GRES and confines its process. Returns -ENODEV if the
 * request can never be met. After any other failure, try again later.
 */
int job_start_booked(struct view *view, const struct job_event *job);
/* Confines one more of such a job's processes, and appends the variables that it should have. */
int job_join_booked(struct view *view, const struct job_event *job, struct strv *variables);
/*
 * Fails while the next such job could be refused for a cause that passes. Otherwise it appends the
 * counts that the scheduler should go by, where they are below the inventory's.
 */
int jobs_can_start(struct view *view, struct wants *ret_lowered);
