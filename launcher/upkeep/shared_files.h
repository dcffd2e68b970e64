/* Users' files in /dev/shm, which keep their memory after the processes that wrote them. */
#pragma once

#include "launcher/state/view.h"

/* The bytes of the user's files, as far as a short look finds them. */
int64_t shared_files_size(uid_t uid);

/* Removes them, and tells the user and the journal why. */
void shared_files_remove(struct view *view, uid_t uid, const char *why);

/* The same for each fenced user who has no process, no grant and no request that waits. */
void shared_files_tidy(struct view *view);
