/* The devices that the scheduler itself has drained, which only gres status shows. */
#pragma once

#include "launcher/state/outages.h"

struct drains_answer {
    int64_t asked; /* monotonic */
    const char *text;
};

extern const struct row_type drains_answer_row;

/* The scheduler's last answer; empty if there is no record. */
struct drains_answer drains_answer_load(const struct view *view);

/* Adds those on record to what outages_find() has found. */
void scheduler_drains_add(const struct view *view, struct outage *outages);
