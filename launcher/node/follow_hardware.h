/* What a change of the hardware does to the live grants. */
#pragma once

#include "launcher/state/all_records.h"

/*
 * Moves a lease to the new files of its GPUs, withholds each slice or leased GPU whose files now
 * belong to another, and replaces cores that are offline. Notes the device numbers that files had
 * in `before`, the node's previous record. Then updates the fences. Needs LOCK_NODE, so that a
 * slice leaves its old fence before anyone can book it again.
 */
void grants_follow_hardware(struct view *view, const struct node *before,
                            const struct all_records *records);
