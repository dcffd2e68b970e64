/* What `gres metrics` prints. */
#pragma once

#include "launcher/cli/status.h"
#include "launcher/state/tallies.h"
#include "launcher/util/findings.h"

struct measurements {
    const struct status *status; /* NULL without an inventory */
    struct findings health;      /* as gres check --quiet finds it */
    bool gresd_answers, audit;
    const struct refusals *refusals; /* NULL if unknown */
    struct scheduler_contact contact;
    int64_t monotonic_now;
};

/* Pure. */
const char *metrics_format(struct pool *pool, const struct measurements *measured);
