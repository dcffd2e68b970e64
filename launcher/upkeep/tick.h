/* What time and the exits of processes do to grants. */
#pragma once

#include "launcher/state/view.h"
#include "launcher/upkeep/wakeups.h"

/*
 * Time limits, idle leases, dead askers, spared processes, the queue and the shared cores. It asks
 * no name service or scheduler, and waits for a driver that hangs only once.
 */
void tick(struct view *view, struct wakeups *wakeups);
