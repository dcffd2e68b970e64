/* A report by user, summed by the groups that the users are in today. */
#pragma once

#include "launcher/state/gpu_hours.h"

/*
 * A user counts in each group that is neither a system's nor that user's own; failing those, in
 * the primary group. So the rows can add up to more than the whole. Their `user` is the group.
 */
struct report report_by_group(struct pool *pool, const struct report *by_user);
