#include "launcher/state/view.h"

const char *state_path(const struct view *view, const char *name)
{
    return pool_printf(view->pool, "%s/%s", view->store.directory, name);
}

void view_reload(struct view *view)
{
    struct inventory inventory = {0};
    struct stat status;
    struct node node;

    uint32_t stamp = stat(state_path(view, "node"), &status) < 0 ? 0 : file_stamp(&status);
    if ((stamp && stamp == view->node_stamp) ||
        store_load_node(&view->store, &node, &view->error) < 0)
        return;
    if (node.has_inventory &&
        inventory_load(view->pool, view->store.directory, &inventory, &view->error) < 0)
        return;
    view->node = node;
    view->node_stamp = stamp;
    view->inventory = inventory;
}

void view_load(struct pool *pool, struct view *ret)
{
    *ret =
        (struct view){.pool = pool, .store = {pool, STATE_DIRECTORY}, .lasting = LASTING_DIRECTORY};
    if (policy_load(pool, POLICY_PATH, &ret->policy, &ret->error) < 0)
        ret->policy_problem = pool_strdup(pool, ret->error.text);
    ret->slurmd = slurmd_load(pool, STATE_DIRECTORY);
    view_reload(ret);
}

bool view_misses_slurmd(const struct view *view)
{
    return scheduler_info(view->node.source)->has_own_inventory &&
           !process_alive(view->slurmd.process);
}

void view_find_slurmd(struct view *view)
{
    const struct settings *settings = &view->policy.everyone;
    int64_t scheduler = settings->of[SET_SCHEDULER].value;

    view->slurmd = slurmd_load(view->pool, view->store.directory);
    if (scheduler == SCHEDULER_AUTO || scheduler_info((enum source)scheduler)->has_own_inventory)
        view->slurmd =
            slurmd_find(view->pool, &view->slurmd, setting_text(settings, SET_NODE_NAME));
}

bool view_is_stale(const struct view *view)
{
    const struct node *node = &view->node;

    return !node->name || !node->set_up ||
           (node->problem && monotonic_usec() >= node->retry_after) ||
           (!view->policy_problem && node->policy_stamp != view->policy.stamp);
}

static void ask_drivers(struct view *view, struct driver_question question)
{
    const struct drivers *known = &view->drivers;

    if (!known->asked || known->asked + known->took + question.max_age <= monotonic_usec())
        view->drivers = drivers_ask(view->pool, question);
}

void view_ask_drivers(struct view *view, int64_t max_age, int64_t patience)
{
    ask_drivers(view, (struct driver_question){view->store.directory, max_age, patience, false});
}

void view_glance_at_drivers(struct view *view, int64_t max_age)
{
    ask_drivers(view, (struct driver_question){view->store.directory, max_age, DRIVER_PATIENCE,
                                               .takes_late = true});
}

struct drivers view_drivers_known(const struct view *view)
{
    return view->drivers.n_gpus ? view->drivers : drivers_recall(view->pool, view->store.directory);
}

const char *view_driver_problem(const struct view *view)
{
    const struct inventory *inventory = &view->inventory;
    struct drivers drivers = view_drivers_known(view);

    EACH (gres, inventory->gres.at, inventory->gres.n)
        if (drivers_fault_for(&drivers, gres))
            return drivers.fault;
    if (!inventory->awaits || inventory_is_blank(inventory))
        return inventory->awaits;
    /* The GPUs that were known stay in service while a driver is only silent, or is just back. */
    return drivers.silence || inventory->identity != drivers_identity(view->pool, &drivers)
               ? NULL
               : inventory->awaits;
}

bool view_enforces(const struct view *view)
{
    return view->node.set_up && !view->node.audit;
}

bool view_keeps_shares(const struct view *view)
{
    return view_enforces(view) &&
           view->policy.everyone.of[SET_GPU_MEMORY].value == GPU_MEMORY_ENFORCE;
}

struct scheduler_context view_scheduler_context(struct view *view, int64_t patience_usec)
{
    const struct settings *settings = &view->policy.everyone;

    return (struct scheduler_context){
        .pool = view->pool,
        .inventory = &view->inventory,
        .slurmd = &view->slurmd,
        .state = view->store.directory,
        .tools = {.path = pool_printf(view->pool, "%s:%s",
                                      or_else(setting_text(settings, SET_SCHEDULER_PATH), ""),
                                      slurmd_search_path(view->pool, &view->slurmd)),
                  .slurm_conf = or_else(setting_text(settings, SET_SLURM_CONF),
                                        view->inventory.slurm_conf_path),
                  .deadline = monotonic_usec() + patience_usec},
    };
}

struct inventory_query view_inventory_query(struct view *view, enum source source,
                                            int64_t patience_usec)
{
    const struct settings *settings = &view->policy.everyone;
    struct inventory_query query = {.slurm = scheduler_info(source)->has_own_inventory,
                                    .tools = view_scheduler_context(view, patience_usec).tools,
                                    .slurmd = view->slurmd,
                                    .drivers = view->drivers,
                                    .last = view->inventory,
                                    .own_node = setting_text(settings, SET_NODE_NAME)};

    query.tools.slurm_conf = setting_text(settings, SET_SLURM_CONF);
    return query;
}
