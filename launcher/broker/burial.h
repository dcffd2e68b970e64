/* Notes that a job is over, so that an older answer of the scheduler cannot bring it back. */
#pragma once

#include "launcher/broker/broker.h"

void job_bury(struct broker *broker, uid_t uid, const char *id);
/* Whether it was buried at or after this time, in seconds since the epoch. */
bool job_buried_since(struct broker *broker, uid_t uid, const char *id, int64_t time);
/* Removes the user's notes that no answer can still be older than. */
void jobs_forget_buried(struct broker *broker, uid_t uid);
