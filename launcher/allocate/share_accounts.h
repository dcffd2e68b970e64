/* What the shares of one GPU use of its memory, and which of them has to go. Pure. */
#pragma once

#include "launcher/allocate/ledger.h"

/* A lease that is over its share has this long after its warning, which then holds for an hour. */
#define SHARE_NOTICE (10 * USEC_PER_SEC)
#define WARNING_LIFE (3600 * USEC_PER_SEC)

struct share_account {
    const struct grant *lease;
    const struct gres *held;
    int64_t used;
};

/* The memory of one process. */
struct share_claim {
    struct gpu_context context;
    struct strv leases; /* the ids of those that it works under, the oldest first */
};

struct gpu_accounts {
    const struct gres *gpu; /* in the inventory */
    struct share_account *at;
    size_t n;
    struct share_claim *claims;
    size_t n_claims;
    int64_t in_use;  /* by the driver, in all */
    bool is_charged; /* the driver has told of each process, so `used` is known */
};

/*
 * Sums the claims. A process with several leases fills what their own processes leave. What none
 * has room for goes to the newest.
 */
void accounts_charge(struct gpu_accounts *accounts);

/* The same claims, with the sizes of a later answer. */
void accounts_recharge(struct gpu_accounts *accounts, const struct drivers *drivers);

/*
 * For the end of the lease `lost`, which has no account. Of the processes that worked under it and
 * under others, the smallest stay while those others have room. Moves the rest to the front of the
 * claims, and returns how many they are.
 */
size_t accounts_refit(struct gpu_accounts *accounts, const char *lost);

static inline int64_t account_excess(const struct share_account *account)
{
    return max_of(account->used - account->held->room, 0);
}

/* The memory that no share is charged with. */
int64_t accounts_foreign(const struct gpu_accounts *accounts);

/* The memory that is in use beyond what the shares have booked, and so cannot be leased. */
int64_t accounts_unbooked(const struct gpu_accounts *accounts);

/* How much of what the shares have yet to use is not free. An ending lease's counts as free. */
int64_t accounts_shortfall(const struct gpu_accounts *accounts);

/*
 * While there is a shortfall, the lease that is furthest over its share; NULL until that lease's
 * notice has run out.
 */
const struct share_account *accounts_offender(const struct gpu_accounts *accounts, int64_t now);
