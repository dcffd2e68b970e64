/* The ids of leases, which are never used again, not even after a power cut. */
#pragma once

#include "launcher/state/all_records.h"

/* Hold LOCK_NODE. */
int lease_next_id(struct view *view, const struct all_records *records, const char **ret);
