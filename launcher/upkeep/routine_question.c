#include "launcher/upkeep/routine_question.h"

#include "launcher/inventory/discover.h"
#include "launcher/records/queue_index.h"
#include "launcher/state/all_records.h"

#define IDLE_MAX_AGE (3600 * USEC_PER_SEC)

static bool node_is_idle(struct view *view)
{
    struct all_records records;

    if (all_records_load(&view->store, &records, &(struct error){0}) < 0)
        return false;
    EACH (user, records.users, records.n_users)
        if (user->n_grants)
            return false;
    return queue_is_empty(&view->store);
}

void drivers_ask_routinely(struct view *view, int64_t max_age)
{
    struct drivers last = drivers_recall(view->pool, view->store.directory);
    bool lets_sleep = drivers_wake_gpus(&last) && !last.silence && !last.was_in_use &&
                      last.hardware == discovery_stamp(view->pool, "") && node_is_idle(view);

    view_glance_at_drivers(view, lets_sleep ? IDLE_MAX_AGE : max_age);
}
