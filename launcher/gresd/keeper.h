/* Decides when the store catches up, runs are mended and notices start. Nothing waits for these. */
#pragma once

#include "launcher/gresd/chore.h"
#include "launcher/upkeep/wakeups.h"

struct keeper {
    struct chore keeping, mending, notifying;
    uint32_t last_due; /* a hash of the notices that were due */
    int64_t notice_delay;
    unsigned store_stamp;
    uint32_t last_problem; /* a hash, so that a lasting fault is logged once */
};

/* First gives an earlier release's records their migration, for a few seconds at most. */
int keeper_start(struct keeper *keeper, sd_event *event);

void keeper_follow_tick(struct keeper *keeper, const struct wakeups *wakeups);
void keeper_mend(struct keeper *keeper);
