#include "launcher/state/kept_fences.h"

#include "launcher/state/lasting.h"

bool fence_is_kept(const struct view *view, uid_t uid)
{
    struct lasting lasting;

    if (lasting_load(view, &lasting, &(struct error){0}) < 0)
        return true;
    EACH (fence, lasting.fences, lasting.n_fences)
        if (fence->uid == uid)
            return true;
    return false;
}

int kept_fences_add(struct view *view, struct all_records *records)
{
    struct lasting lasting;
    int r = lasting_load(view, &lasting, &view->error);

    EACH (fence, lasting.fences, lasting.n_fences)
        (void)all_records_of_user(view->pool, records, fence->uid);
    return r;
}
