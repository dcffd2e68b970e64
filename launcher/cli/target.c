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

static void read_policy(struct cli *cli, const struct target *target, struct broker *broker)
{
    const char *path = or_else(target->policy, POLICY_PATH);
    struct file file;
    int r = 0;

    broker->policy = policy_default(path);
    if (target->policy) {
        r = file_read(cli->pool, path, &file, &cli->error);
        r = r < 0 ? r : policy_parse(cli->pool, &file, &broker->policy, &cli->error);
    } else if (!target->directory) {
        r = policy_load(cli->pool, path, &broker->policy, &cli->error);
    }
    if (r < 0)
        broker->policy_problem = pool_strdup(cli->pool, cli->error.text);
}

int target_read(struct cli *cli, const struct target *target, struct broker *ret)
{
    struct stat status;

    *ret = (struct broker){.pool = cli->pool, .store = {cli->pool, STATE_DIRECTORY}};
    read_policy(cli, target, ret);
    if (target->directory && stat(target->directory, &status) == 0 && !S_ISDIR(status.st_mode))
        return fail(&cli->error, ENOTDIR, "%s is a file; give --conf the directory that it is in",
                    target->directory);

    struct inventory_query query = {.tools = broker_source(ret, SLURMD_PATIENCE).tools,
                                    .directory = target->directory,
                                    .node = target->node,
                                    .topology = target->topology};
    if (!target->directory)
        ret->node.source =
            source_choose(cli->pool, &query.tools, ret->policy.everyone.of[SET_SCHEDULER].value);
    query.slurm = ret->node.source == SOURCE_SLURM;

    int r = inventory_build(cli->pool, &query, &ret->inventory, &cli->error);
    if (ret->inventory.slurm.node)
        ret->node.source = SOURCE_SLURM;
    return r;
}

static bool is_current(struct cli *cli, const struct broker *broker)
{
    return broker->inventory.stamp == inventory_stamp(cli->pool, &broker->inventory.inputs);
}

static bool load_records(struct cli *cli, struct broker *ret)
{
    struct reply reply;

    if (cli_load_node(cli, ret) < 0)
        return ret->node.problem != NULL;
    if (ret->node.problem || is_current(cli, ret))
        return true;
    if (cli_call(cli, "Survey", &(struct call){0}, &reply, NULL) < 0)
        return false;
    broker_refresh(ret);
    return true;
}

int target_load(struct cli *cli, const struct target *target, struct broker *ret)
{
    if (target_is_here(target) && !target->policy && load_records(cli, ret))
        return ret->node.problem ? fail(&cli->error, EINVAL, "%s", ret->node.problem) : 0;

    int r = target_read(cli, target, ret);
    return ret->policy_problem ? fail(&cli->error, EINVAL, "%s", ret->policy_problem) : r;
}
