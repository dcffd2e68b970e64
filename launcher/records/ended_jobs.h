/* Notes that a job is over, so that an older answer of the scheduler cannot bring it back. */
#pragma once

#include "launcher/state/view.h"

void job_note_ended(struct view *view, uid_t uid, const char *id);
/* Whether the job was noted as over at or after this time, in seconds since the epoch. */
bool job_ended_since(struct view *view, uid_t uid, const char *id, int64_t time);
/* Removes the user's notes that are older than any answer that could still arrive. */
void jobs_forget_ended(struct view *view, uid_t uid);
