#include "launcher/allocate/share_accounts.h"

/* A driver counts a little more as used than its processes add up to. */
#define UNCOUNTED (INT64_C(256) << 20)

static void charge(struct gpu_accounts *accounts, const struct claim *claim)
{
    int64_t left = claim->memory;

    for (size_t i = 0; i < claim->leases.n; i++) {
        EACH (account, accounts->at, accounts->n) {
            if (!streq(account->lease->id, claim->leases.at[i]))
                continue;
            int64_t spare = max_of(account->held->room - account->used, 0);
            int64_t taken = i + 1 < claim->leases.n ? min_of(left, spare) : left;
            account->used += taken;
            left -= taken;
        }
    }
}

void accounts_charge(struct gpu_accounts *accounts, const struct claim *claims, size_t n_claims)
{
    for (int several = 0; several <= 1; several++)
        EACH (claim, claims, n_claims)
            if ((claim->leases.n > 1) == several)
                charge(accounts, claim);
    accounts->is_charged = true;
}

int64_t accounts_unbooked(const struct gpu_accounts *accounts)
{
    int64_t unbooked = accounts->in_use;

    EACH (account, accounts->at, accounts->n)
        unbooked -=
            accounts->is_charged ? min_of(account->used, account->held->room) : account->held->room;
    return unbooked > UNCOUNTED ? unbooked : 0;
}

int64_t accounts_shortfall(const struct gpu_accounts *accounts)
{
    int64_t unused = accounts->gpu->room - accounts->in_use, owed = 0;

    EACH (account, accounts->at, accounts->n) {
        if (account->lease->state == GRANT_ENDING)
            unused += account->used;
        else
            owed += max_of(account->held->room - account->used, 0);
    }
    return max_of(owed - max_of(unused, 0), 0);
}

const struct share_account *accounts_offender(const struct gpu_accounts *accounts, int64_t now)
{
    const struct share_account *worst = NULL;

    EACH (account, accounts->at, accounts->n)
        if (account->lease->state != GRANT_ENDING &&
            account_excess(account) > (worst ? account_excess(worst) : 0))
            worst = account;
    return worst && worst->lease->warned_over && now >= worst->lease->warned_over + SHARE_NOTICE &&
                   accounts_shortfall(accounts) > 0
               ? worst
               : NULL;
}
