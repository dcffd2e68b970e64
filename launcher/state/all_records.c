#include "launcher/state/all_records.h"

#include "launcher/allocate/pick_cores.h"
#include "pam_gres/base/quantity.h"

static int list_users(const struct store *store, struct strv *ret, struct error *error)
{
    int r = directory_list(store->pool, pool_printf(store->pool, "%s/users", store->directory), ret,
                           error);

    if (r == -EACCES && getuid() != 0)
        return strv_add(store->pool, ret, pool_printf(store->pool, "%u", getuid()));
    return r == -ENOENT ? 0 : r;
}

int all_records_load(const struct store *store, struct all_records *ret, struct error *error)
{
    struct strv uids = {0};
    struct holdings holdings;
    int64_t uid;

    *ret = (struct all_records){0};
    int r = list_users(store, &uids, error);
    EACH_STRING (name, uids) {
        struct error own;
        if (!parse_number(*name, UINT32_MAX, &uid))
            continue;
        int loaded = store_load_holdings(store, (uid_t)uid, &holdings, &own);
        if (loaded < 0)
            r = fail(error, -loaded, "%s", own.text);
        else
            *PUSH(store->pool, ret->users, ret->n_users) = holdings;
    }
    return r;
}

struct holdings *all_records_of_user(struct pool *pool, struct all_records *records, uid_t uid)
{
    EACH (holdings, records->users, records->n_users)
        if (holdings->uid == uid)
            return holdings;

    struct holdings *added = PUSH(pool, records->users, records->n_users);
    added->uid = uid;
    return added;
}

struct grant *all_records_find(const struct all_records *records, const char *id)
{
    EACH_GRANT (grant, records)
        if (streq(grant->id, id))
            return grant;
    return NULL;
}

struct ledger ledger_of_records(struct view *view, const struct all_records *records)
{
    struct ledger ledger = ledger_new(view->pool, &view->inventory);

    ledger.kept = cores_kept(&view->inventory, &view->policy.everyone.of[SET_SHARED_CORES]);
    EACH_GRANT (grant, records)
        ledger_book(&ledger, grant);
    return ledger;
}
