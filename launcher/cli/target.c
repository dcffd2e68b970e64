#include "launcher/cli/target.h"

#define SLURMD_PATIENCE (60 * USEC_PER_SEC)

int target_option(struct cli *cli, struct target *target)
{
    const char **values[] = {&target->directory, &target->node, &target->topology, &target->policy};
    int option;

    while ((option = cli_option(cli)) >= OPTION_CONF && option < OPTION_OWN) {
        if (!*optarg)
            cli_usage(cli, "an option has an empty value");
        *values[option - OPTION_CONF] = optarg;
    }
    return option;
}

bool target_is_here(const struct target *target)
{
    return !target->directory && !target->node && !target->topology;
}

static void read_policy(struct cli *cli, const struct target *target, struct view *view)
{
    const char *path = or_else(target->policy, POLICY_PATH);
    struct file file;
    int r = 0;

    view->policy = policy_default(path);
    if (target->coming_policy) {
        view->policy = *target->coming_policy;
    } else if (target->policy) {
        r = file_read(cli->pool, path, &file, &cli->error);
        r = r < 0 ? r : policy_parse(cli->pool, &file, &view->policy, &cli->error);
    } else if (!target->directory) {
        r = policy_load(cli->pool, path, &view->policy, &cli->error);
    }
    if (r < 0)
        view->policy_problem = pool_strdup(cli->pool, cli->error.text);
}

int target_read(struct cli *cli, const struct target *target, struct view *ret)
{
    struct policy installed;
    struct stat status;

    *ret = (struct view){
        .pool = cli->pool, .store = {cli->pool, STATE_DIRECTORY}, .lasting = LASTING_DIRECTORY};
    read_policy(cli, target, ret);
    if (target->directory && stat(target->directory, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(&cli->error, ENOTDIR, "%s is a file; give --conf the directory that it is in",
                    target->directory);

    view_find_slurmd(ret);
    if (!target->directory) {
        struct toolbox tools = view_scheduler_context(ret, 0).tools;
        ret->node.source =
            scheduler_choose(cli->pool, &tools, ret->policy.everyone.of[SET_SCHEDULER].value);
    }

    if (target->wakes_no_gpu)
        ret->drivers = drivers_recall(cli->pool, STATE_DIRECTORY);
    else if (!target->directory)
        view_glance_at_drivers(ret, 0);
    /* With nothing on record, only a slow driver's first answer tells what the node has. */
    if (ret->drivers.outdated && !ret->drivers.hangs && !ret->drivers.n_gpus &&
        target->coming_policy)
        view_ask_drivers(ret, DRIVER_HANGS_AFTER, DRIVER_HANGS_AFTER);
    struct inventory_query query = view_inventory_query(ret, ret->node.source, SLURMD_PATIENCE);
    if (target_is_here(target))
        (void)inventory_load(cli->pool, STATE_DIRECTORY, &query.last, &cli->error);
    query.directory = target->directory;
    query.node = target->node;
    query.topology = target->topology;
    query.without_slurmd = target->quick;
    /* Of the installed policy, other files than the node's own take only the node's name. */
    if (target->directory && !target->policy &&
        policy_load(cli->pool, POLICY_PATH, &installed, &cli->error) >= 0)
        query.own_node = setting_text(&installed.everyone, SET_NODE_NAME);

    int r = inventory_build(cli->pool, &query, &ret->inventory, &cli->error);
    ret->node.source = scheduler_of_inventory(&ret->inventory, ret->node.source);
    return r;
}

static bool is_current(struct cli *cli, const struct view *view)
{
    struct drivers told = drivers_recall(cli->pool, STATE_DIRECTORY);

    return !view_misses_slurmd(view) && inventory_is_unchanged(cli->pool, &view->inventory, &told);
}

static bool load_records(struct cli *cli, struct view *ret)
{
    struct reply reply;

    if (cli_load_node(cli, ret) < 0)
        return ret->node.problem != NULL;
    if (ret->node.problem || is_current(cli, ret))
        return true;
    if (cli_call(cli, "Survey", &(struct call){0}, &reply, NULL) < 0)
        return false;
    view_reload(ret);
    return true;
}

static int refuse_blank(struct cli *cli, const struct view *view)
{
    return inventory_is_blank(&view->inventory)
               ? fail(&cli->error, EAGAIN, "the GRES are not known yet: %s", view->inventory.awaits)
               : 0;
}

int target_load(struct cli *cli, const struct target *target, struct view *ret)
{
    if (target_is_here(target) && !target->policy && load_records(cli, ret))
        return ret->node.problem ? fail(&cli->error, EINVAL, "%s", ret->node.problem)
                                 : refuse_blank(cli, ret);

    int r = target_read(cli, target, ret);
    if (ret->policy_problem)
        return fail(&cli->error, EINVAL, "%s", ret->policy_problem);
    return r < 0 ? r : refuse_blank(cli, ret);
}
