/* Ends the processes that an ended grant leaves behind. */
#pragma once

#include "launcher/broker/broker.h"

struct eviction {
    const struct grant *grant;
    struct strv cgroups; /* of units to stop */
    bool scan;           /* also end whatever in the user's slice holds a released file */
    struct strv others;  /* cgroups of the scopes of other grants, which cannot open those files */
    int64_t grace;       /* seconds between SIGTERM and SIGKILL */
};

/* Returns once a pass finds nothing left, -EBUSY if a holder outlives SIGKILL, or -EAGAIN. */
int evict(struct broker *broker, const struct eviction *eviction);
