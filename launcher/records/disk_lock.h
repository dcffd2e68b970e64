/* Turns at writing to /var/lib/gres. On a frozen disk, a writer fails rather than hangs. */
#pragma once

#include "launcher/state/view.h"

#define DISK_PATIENCE (20 * USEC_PER_SEC)
/* For a write that gresd repeats by itself if it fails. */
#define BRIEF_DISK_PATIENCE (2 * USEC_PER_SEC)

/*
 * Returns the lock for one file of that directory. It waits for as long as the holders before it
 * make progress. Hold none of the locks of lock.h.
 */
int disk_lock(struct view *view, const char *file, int64_t patience_usec);
/* For long work: tells those who wait that the holder does not hang. */
void disk_lock_renew(int lock);
