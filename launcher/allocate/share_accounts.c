#include "launcher/allocate/share_accounts.h"

#include <stdlib.h>

/* A driver counts a little more as used than its processes add up to. */
#define UNCOUNTED (INT64_C(256) << 20)

static void charge(struct gpu_accounts *accounts, const struct share_claim *claim)
{
    int64_t left = claim->context.memory;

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

void accounts_charge(struct gpu_accounts *accounts)
{
    EACH (account, accounts->at, accounts->n)
        account->used = 0;
    for (int several = 0; several <= 1; several++)
        EACH (claim, accounts->claims, accounts->n_claims)
            if ((claim->leases.n > 1) == several)
                charge(accounts, claim);
    accounts->is_charged = true;
}

void accounts_recharge(struct gpu_accounts *accounts, const struct drivers *drivers)
{
    const struct driver_gpu *gpu = drivers_find(drivers, accounts->gpu);

    if (!gpu || !accounts->is_charged)
        return;
    accounts->in_use = gpu->memory_used;
    EACH (claim, accounts->claims, accounts->n_claims)
        EACH (context, drivers->contexts, drivers->n_contexts)
            if (context->pid == claim->context.pid && streq(context->file, gpu->file))
                claim->context.memory = context->memory;
    accounts_charge(accounts);
}

static int compare_claims(const void *left, const void *right)
{
    const struct share_claim *a = left, *b = right;

    return compare_numbers(a->context.memory, b->context.memory);
}

/* Returns false, and charges nothing, if the claim's leases have too little to spare. */
static bool charge_if_it_fits(struct gpu_accounts *accounts, const struct share_claim *claim)
{
    int64_t spare = 0;

    EACH (account, accounts->at, accounts->n)
        if (strv_has(&claim->leases, account->lease->id))
            spare += max_of(account->held->room - account->used, 0);
    if (claim->context.memory > spare)
        return false;
    charge(accounts, claim);
    return true;
}

size_t accounts_refit(struct gpu_accounts *accounts, const char *lost)
{
    struct share_claim *claims = accounts->claims;
    size_t n_claims = accounts->n_claims, misfits = 0;

    if (n_claims)
        qsort(claims, n_claims, sizeof(*claims), compare_claims);
    EACH (claim, claims, n_claims)
        if (!strv_has(&claim->leases, lost))
            charge(accounts, claim);
    EACH (claim, claims, n_claims)
        if (strv_has(&claim->leases, lost) && !charge_if_it_fits(accounts, claim))
            claims[misfits++] = *claim;
    return misfits;
}

int64_t accounts_foreign(const struct gpu_accounts *accounts)
{
    int64_t foreign = accounts->in_use;

    EACH (account, accounts->at, accounts->n)
        foreign -= accounts->is_charged ? account->used : account->held->room;
    return foreign > UNCOUNTED ? foreign : 0;
}

int64_t accounts_unbooked(const struct gpu_accounts *accounts)
{
    int64_t unbooked = accounts_foreign(accounts);

    EACH (account, accounts->at, accounts->n)
        unbooked += account_excess(account);
    return unbooked;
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
                   now < worst->lease->warned_over + WARNING_LIFE &&
                   accounts_shortfall(accounts) > 0
               ? worst
               : NULL;
}
