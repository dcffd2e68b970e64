#include "launcher/inventory/slurm_files.h"

#include <netdb.h>

#include "launcher/inventory/slurmd_query.h"

/* Without Slurm, gres.conf keeps the meaning that it had up to this release of Slurm's. */
#define LOCAL_RELEASE 2511

const char *slurm_files_find(struct pool *pool, const struct inventory_query *query)
{
    const char *named = or_else(query->tools.slurm_conf, query->slurmd.conf_path);
    const char *program =
        query->root ? query->slurmd.program : program_find(pool, &query->tools, "slurmd");
    struct strv directories = {0};

    if (named)
        return named;
    /* A Slurm that was built with a prefix has its files there. */
    if (program && ends_with(program, "/sbin/slurmd")) {
        int prefix = (int)(strlen(program) - strlen("/sbin/slurmd"));
        strv_add(pool, &directories, pool_printf(pool, "%.*s/etc", prefix, program));
        strv_add(pool, &directories, pool_printf(pool, "%.*s/etc/slurm", prefix, program));
    }
    strv_split(pool, "/etc/slurm /etc/slurm-llnl /usr/local/etc /run/slurm/conf", " ",
               &directories);
    EACH_STRING (directory, directories) {
        const char *path =
            pool_printf(pool, "%s%s/slurm.conf", or_else(query->root, ""), *directory);
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

static int read_conf(struct pool *pool, const char *path, struct inventory *inventory,
                     struct conf *conf, struct error *error)
{
    int r = conf_read(pool, path, inventory->slurm.silences_globs, conf, error);

    EACH_STRING (input, conf->paths)
        strv_add(pool, &inventory->inputs, *input);
    return r;
}

int gres_conf_read(struct pool *pool, const char *path, struct inventory *inventory,
                   struct error *error)
{
    int release = inventory->slurm.node ? inventory->slurm.release : LOCAL_RELEASE;
    struct conf conf;

    int r = read_conf(pool, path, inventory, &conf, error);
    return r < 0 ? r
                 : gres_conf_parse(pool, &conf, inventory->node, release, &inventory->gres_conf,
                                   error);
}

/* The name service's names for this host: its canonical one, and then its aliases. */
static struct strv host_aliases(struct pool *pool)
{
    const struct hostent *host = gethostbyname(full_hostname(pool));
    struct strv names = {0};

    if (host)
        strv_add(pool, &names, pool_strdup(pool, host->h_name));
    for (char **alias = host ? host->h_aliases : NULL; alias && *alias; alias++)
        strv_add(pool, &names, pool_strdup(pool, *alias));
    return names;
}

struct search {
    struct pool *pool;
    const struct conf *conf;
    struct error *error;
    const char *node;
    int result;
};

/* Returns whether the search is over, as the node is found or the file does not read. */
static bool try_name(struct search *search, const char *name, bool by_host)
{
    if (name && !search->node && search->result >= 0)
        search->result = slurm_conf_find_node(search->pool, search->conf, name, by_host,
                                              &search->node, search->error);
    return search->node || search->result < 0;
}

/* In slurmd's order. The last try is for a slurmd that will be given the host's name with -N. */
static void try_host_names(struct search *search)
{
    if (try_name(search, short_hostname(search->pool), true) ||
        try_name(search, full_hostname(search->pool), true))
        return;

    struct strv aliases = host_aliases(search->pool);
    EACH_STRING (alias, aliases)
        (void)try_name(search, *alias, true);
    (void)try_name(search, "localhost", true);
    (void)try_name(search, short_hostname(search->pool), false);
}

/* Leaves in `slurm` the node's name, which has no line if none was found. */
static int find_node(struct pool *pool, const struct inventory_query *query,
                     const struct conf *conf, struct inventory *inventory, struct error *error)
{
    const struct slurmd *slurmd = &query->slurmd;
    const char *own = or_else(query->own_node, slurmd->name);
    struct search search = {pool, conf, error, NULL, 0};
    /* A directory's files may be those of another cluster than the running slurmd's. */
    bool dynamic = slurmd->kind == SLURMD_DYNAMIC && (!query->node || streq(query->node, own)) &&
                   (!query->directory || conf_global(pool, conf, "MaxNodeCount"));

    if (query->node)
        (void)(try_name(&search, query->node, false) || try_name(&search, query->node, true));
    else if (!try_name(&search, own, false) && !dynamic && (!own || query->directory))
        try_host_names(&search);

    struct slurm_conf *slurm = &inventory->slurm;
    slurm->node = or_else(search.node, or_else(query->node, or_else(own, inventory->node)));
    inventory->is_this_host =
        !query->node || streq(slurm->node, or_else(own, short_hostname(pool)));
    if (dynamic)
        slurm->dynamic_line = or_else(slurmd->node_line, "");
    if (inventory->is_this_host)
        slurm->own_parameters = slurmd->parameters;
    return search.result;
}

static int read_node(struct pool *pool, const struct inventory_query *query,
                     const struct conf *conf, struct inventory *inventory, struct error *error)
{
    if (!query->directory && !query->root)
        inventory->slurm.release = slurmd_ask_release(pool, &query->tools);
    int r = find_node(pool, query, conf, inventory, error);
    if (r >= 0)
        r = slurm_conf_parse(pool, conf, &inventory->slurm, error);
    if (r == -ENXIO && !query->node && !process_alive(query->slurmd.process))
        error_set(error,
                  "%s; start slurmd first if it has -N or -Z, or set NodeName= in the policy. A "
                  "host that runs no jobs needs no pam_gres",
                  error->text);
    if (r < 0)
        inventory->slurm = (struct slurm_conf){0};
    return r;
}

int slurm_files_read(struct pool *pool, const struct inventory_query *query, const char *path,
                     struct inventory *inventory, struct error *error)
{
    const struct slurm_conf *slurm = &inventory->slurm;
    const char *host = short_hostname(pool);
    struct conf conf, cgroup;
    struct error ignored;

    int r = read_conf(pool, path, inventory, &conf, error);
    if (r >= 0)
        r = read_node(pool, query, &conf, inventory, error);
    if (r < 0)
        return r;

    inventory->slurm_conf_path = path;
    inventory->node = slurm->node;
    bool has_cgroups = read_conf(pool, pool_printf(pool, "%s/cgroup.conf", conf.directory),
                                 inventory, &cgroup, &ignored) >= 0 &&
                       slurm->cgroup_tasks;
    inventory->slurm_confines =
        has_cgroups && conf_is_true(conf_global(pool, &cgroup, "ConstrainDevices"));
    inventory->slurm_limits_memory =
        has_cgroups && conf_is_true(conf_global(pool, &cgroup, "ConstrainRAMSpace"));
    inventory->slurm_announces = slurm->prolog_at_allocation && slurm->prologs.n;
    inventory->slurm_spool = slurm_expand_path(pool, slurm->spool, slurm->node, host);
    /* slurmd detects its devices when it starts, and then writes this file. */
    strv_add(pool, &inventory->inputs, slurm_expand_path(pool, slurm->pid_file, slurm->node, host));

    r = gres_conf_read(pool, pool_printf(pool, "%s/gres.conf", conf.directory), inventory, error);
    /* Without GresTypes=, slurmd does not open the file. */
    return r == -ENOENT || !slurm->gres_types.n ? 0 : r;
}
