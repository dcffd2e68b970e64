/* What a change of the hardware does to the live grants. */
#pragma once

#include "launcher/state/all_records.h"

/*
 * Withholds the MIG slices that are another's now, replaces cores that are offline, and notes the
 * numbers that files had in `before`, which is the node as it was. It then moves the fences. It
 * needs LOCK_NODE, so that a slice leaves its old fence before anyone can book it again.
 */
void grants_follow_hardware(struct view *view, const struct node *before,
                            const struct all_records *records);
