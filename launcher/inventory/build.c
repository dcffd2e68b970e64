/* Makes the inventory: picks its source, then adds what the hardware knows. */
#include <limits.h>

#include "launcher/inventory/discover.h"
#include "launcher/inventory/inventory.h"
#include "launcher/inventory/nvml.h"
#include "launcher/inventory/slurmd.h"
#include "launcher/util/memory.h"

static const char *full_hostname(struct pool *pool)
{
    char name[HOST_NAME_MAX + 1] = "";

    (void)gethostname(name, sizeof(name) - 1);
    return pool_strdup(pool, name);
}

const char *short_hostname(struct pool *pool)
{
    const char *name = full_hostname(pool);
    return pool_strndup(pool, name, strcspn(name, "."));
}

static int read_conf(struct pool *pool, const char *path, struct inventory *inventory,
                     struct conf *conf, struct error *error)
{
    int r = conf_read(pool, path, conf, error);

    EACH_STRING (input, conf->paths)
        strv_add(pool, &inventory->inputs, *input);
    return r;
}

static int read_gres_conf(struct pool *pool, const char *path, struct inventory *inventory,
                          struct error *error)
{
    struct conf conf;
    int r = read_conf(pool, path, inventory, &conf, error);
    return r < 0 ? r : gres_conf_parse(pool, &conf, inventory->node, &inventory->gres_conf, error);
}

static int read_slurm_files(struct pool *pool, const struct inventory_query *query,
                            const char *path, struct inventory *inventory, struct error *error)
{
    struct strv names = {0};
    struct conf conf, cgroup;
    struct error ignored;

    strv_add(pool, &names, or_else(query->node, short_hostname(pool)));
    if (!query->node)
        strv_add_new(pool, &names, full_hostname(pool));
    int r = read_conf(pool, path, inventory, &conf, error);
    if (r >= 0)
        r = slurm_conf_parse(pool, &conf, &names, &inventory->slurm, error);
    if (r < 0)
        return r;

    inventory->slurm_conf_path = path;
    inventory->node = inventory->slurm.node;
    inventory->slurm_confines = read_conf(pool, pool_printf(pool, "%s/cgroup.conf", conf.directory),
                                          inventory, &cgroup, &ignored) >= 0 &&
                                strcaseeq(conf_global(pool, &cgroup, "ConstrainDevices"), "yes") &&
                                strstr(inventory->slurm.task_plugin, "cgroup");
    /* slurmd detects its devices when it starts, and then writes this file. */
    strv_add(pool, &inventory->inputs,
             or_else(conf_global(pool, &conf, "SlurmdPidFile"), "/run/slurmd.pid"));

    r = read_gres_conf(pool, pool_printf(pool, "%s/gres.conf", conf.directory), inventory, error);
    /* Without GresTypes=, slurmd does not open the file. */
    return r == -ENOENT || !inventory->slurm.gres_types.n ? 0 : r;
}

/* The machine that the node's line describes, or NULL if it counts neither CPUs nor cores. */
static const char *describe_by_line(struct pool *pool, const struct slurm_conf *slurm)
{
    int threads = (int)max_of(slurm->threads, 1), cores = slurm->cpus / threads;
    int sockets = slurm->sockets, per_socket = slurm->cores_per_socket;

    if (!cores && !per_socket)
        return NULL;
    if (!per_socket)
        per_socket = sockets ? (int)max_of(cores / sockets, 1) : 1;
    if (!sockets)
        sockets = (int)max_of(cores / per_socket, 1);
    return pool_printf(pool, "pack:%d core:%d pu:%d", sockets, per_socket, threads);
}

static int load_topology(struct pool *pool, const struct inventory_query *query,
                         struct inventory *inventory, struct error *error)
{
    const struct slurm_conf *slurm = &inventory->slurm;
    const char *description = query->topology, *parameters = or_else(slurm->parameters, "");
    enum socket_kind kind =
        strcasestr(parameters, "l3cache_as_socket") ? SOCKET_L3 : SOCKET_PACKAGE;

    if (strcasestr(parameters, "numa_node_as_socket"))
        kind = SOCKET_NUMA;
    /* For another node, its own line is a better guess than this machine. */
    if (!description && query->directory && !streq(inventory->node, short_hostname(pool)))
        description = describe_by_line(pool, slurm);
    return topology_load(pool, description, kind, &inventory->topology, error);
}

/* Slurm infers missing sockets from CPUs=, and takes 1 for what else is missing. */
static int slurm_core_count(const struct slurm_conf *slurm)
{
    if (!slurm->sockets && slurm->cpus)
        return slurm->cpus / (int)max_of(slurm->threads, 1);
    return (int)(max_of(slurm->sockets, 1) * max_of(slurm->cores_per_socket, 1));
}

/* CoreSpecCount= takes the top core of the top socket, then of each lower socket, and so on. */
static struct idset reserved_cores(const struct slurm_conf *slurm, const struct topology *topology)
{
    int sockets = topology_count_sockets(topology);
    struct idset cores = {0};

    EACH_ID (cpu, &slurm->cpu_spec)
        idset_add(&cores, cpu / (int)max_of(slurm->threads, 1));
    for (int taken = 0; sockets && taken < slurm->core_spec_count; taken++) {
        int per_socket = (int)topology->n_cores / sockets;
        idset_add(&cores, (sockets - taken % sockets) * per_socket - 1 - taken / sockets);
    }
    return cores;
}

/*
 * slurmd ignores the GPUs that it detects unless slurm.conf counts some. It also ignores a
 * detector that it does not know, but the one on this node may be newer than we are.
 */
static bool slurmd_detects(const struct inventory_query *query, const struct inventory *inventory)
{
    const char *detector = inventory->gres_conf.autodetect;

    if (!detector || (query->directory && !is_known_detector(detector)))
        return false;
    EACH (want, inventory->slurm.gres.at, inventory->slurm.gres.n)
        if (streq(want->name, "gpu"))
            return true;
    return false;
}

static int ask_slurmd(struct pool *pool, const struct inventory_query *query,
                      struct inventory *inventory, struct error *error)
{
    struct toolbox tools = query->tools;
    struct outcome outcome;
    int r;

    tools.slurm_conf = inventory->slurm_conf_path;
    if (query->directory || (geteuid() != 0 && !query->root))
        r = fail(error, EPERM,
                 "only slurmd -G knows the devices; run this as root on the node, without --conf");
    else
        r = program_run(pool, &tools, ARGV("slurmd", "-G", "-N", inventory->node), &outcome, error);
    if (r >= 0 && outcome.status)
        r = program_fail(pool, "slurmd -G", &outcome, error);
    if (r >= 0)
        r = slurmd_parse(pool, pool_printf(pool, "%s\n%s", outcome.errors, outcome.output),
                         &inventory->gres, error);
    if (r >= 0 && !gres_list_find(&inventory->gres, "gpu", 0))
        r = fail(error, ENODATA,
                 "slurmd -G found no GPU, though slurm.conf has some; check the driver");
    if (r < 0)
        return fail_at(error, inventory->gres_conf.autodetect_place, "AutoDetect=%s: %s",
                       inventory->gres_conf.autodetect, error->text);
    return 0;
}

/* Found GPUs stand in for a missing gres.conf, or for its gpu lines under AutoDetect=. */
static int merge_without_slurm(struct pool *pool, const struct discovery *discovery, bool has_conf,
                               struct inventory *inventory, struct error *error)
{
    const struct gres_conf *written = &inventory->gres_conf;
    bool detect = !has_conf || written->autodetect;
    struct gres_conf conf = {0};

    /* Here there is no slurmd to agree with, and a skipped line would leave a GPU open. */
    if (written->warnings.n)
        return fail(error, EINVAL, "%s", written->warnings.at[0]);
    for (size_t i = 0; detect && i < discovery->gpus.n; i++) {
        struct gres_record *record = PUSH(pool, conf.records, conf.n_records);
        record->gres = discovery->gpus.at[i];
        record->gres.files.n = record->gres.n_named;
        record->multiple = record->gres.n_named > 1;
    }
    EACH (record, written->records, written->n_records)
        if (!detect || !strcaseeq(record->gres.name, "gpu"))
            *PUSH(pool, conf.records, conf.n_records) = *record;
    return gres_merge(pool, &conf, NULL, &inventory->gres, error);
}

static int list_gres(struct pool *pool, const struct inventory_query *query, bool has_conf,
                     struct inventory *inventory, struct error *error)
{
    struct discovery discovery = {.pool = pool,
                                  .root = or_else(query->root, ""),
                                  .nvml = NVML_LIBRARY,
                                  .topology = &inventory->topology};
    const struct gres_conf *conf = &inventory->gres_conf;
    bool looks = !query->directory || query->root;
    int r;

    if (looks)
        discover_gpus(&discovery);
    if (!inventory->slurm.node && !looks && conf->autodetect && !conf->warnings.n)
        r = fail_at(error, conf->autodetect_place,
                    "AutoDetect=%s: only the drivers know the devices; run this on the node, "
                    "without --conf",
                    conf->autodetect);
    else if (!inventory->slurm.node)
        r = merge_without_slurm(pool, &discovery, has_conf, inventory, error);
    else if (slurmd_detects(query, inventory))
        r = ask_slurmd(pool, query, inventory, error);
    else
        r = gres_merge(pool, conf, &inventory->slurm, &inventory->gres, error);
    if (r < 0)
        return r;

    gres_list_sort(&inventory->gres);
    EACH (gres, inventory->gres.at, inventory->gres.n) {
        discovery_enrich(&discovery, gres);
        gres->cpus = topology_cpus_of(&inventory->topology, &gres->cores);
    }
    inventory->unowned = discovery.unowned;
    return 0;
}

/* Returns whether there is a configuration at all. */
static int read_files(struct pool *pool, const struct inventory_query *query,
                      struct inventory *inventory, struct error *error)
{
    const char *root = or_else(query->root, "");

    if (query->directory) {
        const char *path = pool_printf(pool, "%s/slurm.conf", query->directory);
        int r = access(path, F_OK) == 0
                    ? read_slurm_files(pool, query, path, inventory, error)
                    : read_gres_conf(pool, pool_printf(pool, "%s/gres.conf", query->directory),
                                     inventory, error);
        return r < 0 ? r : 1;
    }
    if (query->slurm) {
        const char *path = or_else(query->tools.slurm_conf, slurm_conf_find(pool, root));
        int r = path ? read_slurm_files(pool, query, path, inventory, error)
                     : fail(error, ENOENT,
                            "could not ask Slurm: there is no slurm.conf; start slurmd, or set "
                            "SlurmConf=");
        return r < 0 ? r : 1;
    }

    const char *path = pool_printf(pool, "%s" LOCAL_GRES_CONF, root);
    int r = read_gres_conf(pool, path, inventory, error);
    if (r == -ENOENT)
        return 0;
    for (size_t i = 0; r >= 0 && i < inventory->inputs.n; i++)
        r = path_check_trusted(inventory->inputs.at[i], error);
    return r < 0 ? r : 1;
}

int inventory_build(struct pool *pool, const struct inventory_query *query, struct inventory *ret,
                    struct error *error)
{
    *ret = (struct inventory){.node = or_else(query->node, short_hostname(pool))};

    int has_conf = read_files(pool, query, ret, error);
    if (has_conf < 0)
        return has_conf;
    ret->stamp = inventory_stamp(pool, &ret->inputs);
    int r = load_topology(pool, query, ret, error);
    if (r < 0)
        return r;

    ret->slurm_threads = (int)max_of(ret->slurm.threads, 1);
    ret->slurm_cores = slurm_core_count(&ret->slurm);
    ret->reserved_cores = reserved_cores(&ret->slurm, &ret->topology);
    return list_gres(pool, query, has_conf, ret, error);
}
