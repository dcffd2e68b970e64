/* Waiting for a daemon for as long as it works: a deadline is for what hangs, not what is slow. */
#pragma once

#include "pam_gres/base/common.h"

/* Both leave room within sshd's usual grace of two minutes. */
#define LONGEST_SILENCE (30 * USEC_PER_SEC)
#define LONGEST_WHILE_BUSY (90 * USEC_PER_SEC)

struct patience {
    const char *cgroup; /* the daemon's, whose CPU time shows that it works; NULL to just wait */
    int64_t began, limit, looked, progressed; /* monotonic */
    uint32_t usage;
};

struct patience patience_start(const char *cgroup, int64_t longest_usec);

/* How long to wait before asking again, in microseconds; 0 when it is time to give up. */
int64_t patience_left(struct patience *patience);

/* For what cannot be polled: sleeps, the longer the longer it has waited. False to give up. */
bool patience_pause(struct patience *patience);
