#include "launcher/node/open.h"

#include "launcher/node/refresh_node.h"

static int make_state_directories(struct view *view)
{
    int r = directory_make(view->store.directory, &view->error);

    if (r >= 0)
        r = path_check_trusted(view->store.directory, &view->error);
    if (r >= 0)
        r = directory_make(state_path(view, "users"), &view->error);
    return r < 0 ? r : directory_make(state_path(view, "queue"), &view->error);
}

int root_open(struct pool *pool, struct view *ret)
{
    view_load(pool, ret);
    int r = make_state_directories(ret);
    if (r < 0)
        return r;

    r = view_is_stale(ret) ? node_refresh(ret, 0) : 0;
    /* If there is no room to save the node's record, this worker still has it in memory. */
    return r == -ENOSPC ? 0 : r;
}

int root_open_to_end(struct pool *pool, struct view *ret)
{
    view_load(pool, ret);
    if (!ret->node.name)
        return root_open(pool, ret);
    if (!ret->policy_problem)
        ret->node.audit = ret->policy.everyone.of[SET_MODE].value == MODE_AUDIT;
    return 0;
}
