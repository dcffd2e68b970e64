#include "launcher/node/renew_inventory.h"
#include "launcher/inventory/slurm_files.h"
#include "launcher/inventory/slurmd_query.h"
#include "launcher/records/log.h"

/* This long, and as long again as the driver can take, because `slurmd -G` starts every GPU. */
#define INVENTORY_PATIENCE (45 * USEC_PER_SEC)

bool inventory_is_current(struct view *view, const struct node *node)
{
    const struct inventory *inventory = &view->inventory;
    struct inventory_query query = view_inventory_query(view, node->source, 0);
    struct drivers told = drivers_recall(view->pool, view->store.directory);

    return node->has_inventory && !view->node.problem && node->source == view->node.source &&
           inventory->origin == inventory_origin(view->pool, &query) &&
           inventory_is_unchanged(view->pool, inventory, &told);
}

void follow_slurmd(struct view *view)
{
    struct slurmd last = slurmd_load(view->pool, view->store.directory);

    view_find_slurmd(view);
    if ((view->slurmd.process.pid != last.process.pid ||
         view->slurmd.newest_start != last.newest_start) &&
        slurmd_save(view->pool, view->store.directory, &view->slurmd, &view->error) < 0)
        log_problem("%s", view->error.text);
}

/* The answer goes on record, so that the controller is asked once for each start of slurmd. */
static int name_future_node(struct view *view, struct inventory_query *query)
{
    struct toolbox tools = query->tools;

    if (!query->slurm || query->own_node || query->slurmd.kind != SLURMD_FUTURE ||
        query->slurmd.name)
        return 0;
    tools.slurm_conf = slurm_files_find(view->pool, query);
    int r = slurmd_ask_future_name(view->pool, &tools, &query->slurmd, &view->error);
    view->slurmd = query->slurmd;
    return r < 0 ? r : slurmd_save(view->pool, view->store.directory, &view->slurmd, &view->error);
}

/* A GPU in MIG mode that has no slice yet is no GRES, but it is guarded. */
static bool has_gpus(const struct inventory *inventory)
{
    EACH_STRING (file, inventory->unowned)
        if (is_nvidia_card(*file) && !inventory->awaits)
            return true;
    EACH (gres, inventory->gres.at, inventory->gres.n)
        if (gres_is_gpu(gres))
            return true;
    return false;
}

/* A file that is empty for a moment, or a new host name, would otherwise open every GPU to all. */
static int refuse_loss_of_gpus(struct view *view, const struct node *node,
                               const struct inventory *fresh)
{
    if (!has_gpus(&view->inventory) || has_gpus(fresh) || fresh->awaits ||
        node->source != view->node.source ||
        (fresh->slurm_conf_path && !streq(fresh->node, view->inventory.node)))
        return 0;
    return fail(&view->error, ENODEV,
                "%s had %s, and now its configuration and drivers show no GPU; restore them, or if "
                "that is meant, have root run gres inventory --accept",
                fresh->node, inventory_summary(view->pool, &view->inventory, false));
}

int inventory_renew(struct view *view, const struct node *node, unsigned how, struct inventory *ret)
{
    *ret = (struct inventory){0};
    if (view->policy_problem && node->has_inventory)
        return view->node.problem ? fail(&view->error, EINVAL, "%s", view->node.problem) : 0;
    if (!(how & REFRESH_FORCE) && inventory_is_current(view, node))
        return 0;

    uint32_t before = inventory_stamp(view->pool, &view->inventory.inputs);
    if ((how & REFRESH_ACCEPT_LOSS) && drivers_recall(view->pool, view->store.directory).fault)
        drivers_forget(view->pool, view->store.directory);
    view_glance_at_drivers(view, 0);
    struct inventory_query query = view_inventory_query(
        view, node->source, INVENTORY_PATIENCE + min_of(view->drivers.slowest, INVENTORY_PATIENCE));
    query.accepts_loss = how & REFRESH_ACCEPT_LOSS;
    int r = name_future_node(view, &query);
    if (r >= 0)
        r = inventory_build(view->pool, &query, ret, &view->error);
    /* If an input changed during the build, clear the stamp so that the inventory is rebuilt. */
    if (r >= 0 && inventory_stamp(view->pool, &view->inventory.inputs) != before)
        ret->stamp = 0;
    /* Known jobs keep working while Slurm's configuration is away, as on a configless node. */
    if (r == -ENOENT && query.slurm && node->has_inventory && view->inventory.slurm_conf_path &&
        access(view->inventory.slurm_conf_path, F_OK) < 0)
        return 0;
    if (r >= 0 && !(how & REFRESH_ACCEPT_LOSS))
        r = refuse_loss_of_gpus(view, node, ret);
    return r < 0 ? r : 1;
}
