#include "launcher/fence/granting.h"

#include "launcher/fence/fence.h"
#include "launcher/records/grant_records.h"
#include "launcher/records/lock.h"

int granting_begin(struct view *view, struct all_records *ret)
{
    AUTO_FD int lock = lock_take(view, LOCK_NODE, 0);

    if (lock < 0)
        return lock;
    view_reload(view);
    int r = all_records_load(&view->store, ret, &view->error);
    EACH (holdings, ret->users, ret->n_users) {
        if (r < 0 || !holdings->damaged_ids.n)
            continue;
        r = fence_sync(view, holdings->uid, 0);
        if (r >= 0)
            r = store_load_holdings(&view->store, holdings->uid, holdings, &view->error);
        if (r >= 0 && holdings->damaged_ids.n)
            r = fail(&view->error, EINVAL, "%s", holdings->damage.text);
    }
    return r < 0 ? r : take_fd(&lock);
}

int granting_add(struct view *view, struct all_records *records, struct grant *grant)
{
    AUTO_FD int lock = lock_take(view, LOCK_USER, grant->uid);

    grant->state = GRANT_UNFENCED;
    grant->recorded = monotonic_usec();
    int r = lock < 0 ? lock : grant_publish(view, grant);
    if (r < 0)
        return r;

    struct holdings *holdings = all_records_of_user(view->pool, records, grant->uid);
    *PUSH(view->pool, holdings->grants, holdings->n_grants) = *grant;
    return 0;
}
