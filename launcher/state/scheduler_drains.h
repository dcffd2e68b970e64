/* The devices that the scheduler itself has drained, which only gres status shows. */
#pragma once

#include "launcher/state/outages.h"

/* Asks the scheduler, unless it has just been asked, and records its answer. Needs root. */
void scheduler_drains_renew(struct view *view, int64_t patience_usec);

/* Adds those on record to what outages_find() has found. */
void scheduler_drains_add(const struct view *view, struct outage *outages);
