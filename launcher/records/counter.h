/* The ids of leases. The export stays ahead of them, so none comes again after a power cut. */
#pragma once

#include "launcher/state/all_records.h"

/* The number of the last id since the boot, or 0. */
int64_t counter_load(const struct view *view);

/* `ret` is the first of so many. Hold LOCK_NODE. It does not write to the disk. */
int lease_next_ids(struct view *view, const struct all_records *records, int64_t count,
                   const char **ret);
