#include "launcher/records/past_use.h"

void past_use_save(const struct view *view, uid_t uid, const struct past_use *use)
{
    struct error ignored;

    (void)directory_make(state_path(view, "turns"), &ignored);
    (void)row_save(view->pool, past_use_path(view, uid), &past_use_row, use, &ignored);
}

void past_use_charge(const struct view *view, const struct grant *lease)
{
    if (view->policy.everyone.of[SET_QUEUE].value != QUEUE_FAIR)
        return;
    struct past_use use = past_use_load(view, lease->uid);
    past_use_add(&use, lease);
    past_use_save(view, lease->uid, &use);
}
