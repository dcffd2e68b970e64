/* Puts in words what keeps a request waiting. Pure. */
#pragma once

#include "launcher/allocate/ledger.h"
#include "launcher/holders/holders.h"
#include "launcher/state/all_records.h"

struct obstacles {
    const struct inventory *inventory;
    const struct all_records *records;
    const struct holders *strays;
    const int64_t *unbooked; /* by GRES, for a share: the GPU memory in use beyond the shares */
};

/* For a request that is short even with no other request ahead of it. */
const char *wait_cause(struct pool *pool, const struct obstacles *in, const struct ticket *ticket,
                       const struct demand *demand, enum shortage shortage);
