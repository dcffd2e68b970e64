#include "launcher/leases/holds.h"

static bool applies(const struct hold *hold, uid_t uid)
{
    return !hold->only_from_own_user || hold->uid == uid;
}

void holds_add(struct pool *pool, struct holds *holds, struct hold hold)
{
    ledger_await(&hold.kept, &hold.demand, hold.shortage);
    /* Each request walks the holds, so one that adds nothing is left out. */
    EACH (old, holds->at, holds->n)
        if ((!old->only_from_own_user || (hold.only_from_own_user && old->uid == hold.uid)) &&
            old->not_before <= hold.not_before && ledger_awaits_all(&old->kept, &hold.kept))
            return;
    *PUSH(pool, holds->at, holds->n) = hold;
}

void holds_await(const struct holds *holds, uid_t uid, struct ledger *ledger)
{
    EACH (hold, holds->at, holds->n)
        if (applies(hold, uid))
            ledger_await(ledger, &hold->demand, hold->shortage);
}

const struct hold *holds_weigh(struct pool *pool, const struct holds *holds, struct ledger ledger,
                               struct bid *bid)
{
    EACH (hold, holds->at, holds->n) {
        if (!applies(hold, bid->uid))
            continue;
        struct ledger narrower = ledger_copy(pool, &ledger);
        struct allocation beside;
        ledger_await(&narrower, &hold->demand, hold->shortage);
        bid->shortage = allocate(pool, &narrower, bid->demand, &beside);
        if (bid->shortage == SHORT_OF_NOTHING) {
            ledger = narrower;
            bid->allocation = beside;
        } else if (bid->over_by <= hold->not_before) {
            bid->passed = or_else(bid->passed, hold->id);
        } else {
            return hold;
        }
    }
    bid->ledger = ledger;
    return NULL;
}
