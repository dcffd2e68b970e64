#include "launcher/scheduler/pbs_conf.h"

struct pbs_conf pbs_conf_read(struct pool *pool, const char *path)
{
    struct pbs_conf conf = {0};
    struct error ignored;
    struct lexer lexer;
    struct file file;
    struct line line;

    if (file_read(pool, path, &file, &ignored) < 0 ||
        lexer_start(pool, &file, &lexer, &ignored) < 0)
        return conf;
    while (lexer_next(&lexer, &line, &ignored) > 0) {
        (void)line_split(pool, &line, &ignored);
        const char *mom = line_value(&line, "PBS_START_MOM");
        conf.exec = or_else(line_value(&line, "PBS_EXEC"), conf.exec);
        conf.home = or_else(line_value(&line, "PBS_MOM_HOME"),
                            or_else(conf.home, line_value(&line, "PBS_HOME")));
        conf.node = or_else(line_value(&line, "PBS_MOM_NODE_NAME"), conf.node);
        conf.starts_mom = mom ? !streq(mom, "0") : conf.starts_mom;
    }
    return conf;
}

const char *pbs_node_name(struct pool *pool, const struct inventory *inventory)
{
    return or_else(pbs_conf_read(pool, PBS_CONF).node, inventory->node);
}

const char *pbs_mom_priv(struct pool *pool, const char *name)
{
    return pool_printf(pool, "%s/mom_priv/%s",
                       or_else(pbs_conf_read(pool, PBS_CONF).home, "/var/spool/pbs"), name);
}

int pbs_run(const struct scheduler_context *context, const char *const *argv, struct outcome *ret,
            struct error *error)
{
    struct toolbox tools = context->tools;

    tools.path = pool_printf(context->pool, "%s:%s/bin", or_else(tools.path, ""),
                             or_else(pbs_conf_read(context->pool, PBS_CONF).exec, "/opt/pbs"));
    return program_run(context->pool, &tools, argv, ret, error);
}
