/* The Others method: what is taken by the jobs that the caller may not see, as one grant. */
#include "launcher/allocate/allocate.h"
#include "launcher/gresd/methods.h"

int method_others(struct exchange *exchange)
{
    struct view *view = exchange->view;
    struct grant sum = {.id = "private",
                        .uid = OTHER_USERS,
                        .user = "others",
                        .source = view->node.source,
                        .state = GRANT_ACTIVE};
    int64_t *counts = pool_alloc(view->pool, view->inventory.gres.n, sizeof(*counts));
    struct all_records records;

    int r = all_records_load(&view->store, &records, &view->error);
    EACH_GRANT (grant, &records) {
        if (grant->uid == exchange->caller->uid)
            continue;
        idset_merge(&sum.cpus, &grant->cpus);
        EACH (held, grant->gres, grant->n_gres) {
            int position = inventory_position(&view->inventory, held);
            if (position >= 0)
                count_add(&counts[position], held->count);
        }
    }
    for (size_t i = 0; i < view->inventory.gres.n; i++)
        if (counts[i])
            grant_take(view->pool, &sum, &view->inventory.gres.at[i], counts[i]);
    grant_write(&exchange->rows, &sum);
    return r;
}
