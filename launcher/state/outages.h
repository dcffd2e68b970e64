/* Why a GRES of the inventory cannot be given out. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/state/drains.h"

enum outage_kind {
    IN_SERVICE,
    OUTAGE_DRAINED,
    OUTAGE_LOST,
    OUTAGE_MISSING,
    OUTAGE_SICK,
    OUTAGE_UNUSABLE
};

extern const char *const outage_names[];

struct outage {
    enum outage_kind kind;
    const char *reason;
    int64_t since; /* of a drain, in seconds since the epoch; else 0 */
};

/* One for each entry of the inventory. */
struct outage *outages_find(const struct view *view);
/* For one entry, whether or not it is drained. */
struct outage outage_by_fault(struct pool *pool, const struct drivers *drivers,
                              const struct gres *gres);
/* "gpu 2 is drained: fan". */
const char *outage_describe(struct pool *pool, const struct gres *gres,
                            const struct outage *outage);
void ledger_close_outages(struct ledger *ledger, const struct outage *outages);
/* Why the demand could not be met even if every grant ended, or NULL if it could. */
const char *outages_prevent(struct pool *pool, const struct ledger *ledger,
                            const struct outage *outages, const struct demand *demand);
