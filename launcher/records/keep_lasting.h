/* Writes the export. A change is on the disk when its call returns. Hold no lock of lock.h. */
#pragma once

#include "launcher/records/disk_lock.h"
#include "launcher/state/lasting.h"

#define RESTORED "restored" /* a marker: the export's reservations are back since the boot */

/* Takes the lock for a change of the export, and reads it. Returns the lock. */
int lasting_begin(struct view *view, struct lasting *ret);
/* Writes it, with the reservations and the ids as they are now. */
int lasting_commit(struct view *view, struct lasting *lasting);

/* Brings the disk's reservations, ids and calendar up to date. If they are, it writes nothing. */
int lasting_sync(struct view *view, int64_t patience_usec);

int drain_save(struct view *view, const struct gres *gres, const char *reason);
int fence_keep(struct view *view, uid_t uid);
