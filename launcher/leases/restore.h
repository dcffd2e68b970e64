/* Brings the records under /run in line with those on the disk: after a boot, or a crash. */
#pragma once

#include "launcher/state/view.h"

/* Does nothing if it has been done since the boot, unless `again`. It comes before any booking. */
int leases_restore(struct view *view, bool again);
