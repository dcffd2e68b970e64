/* Makes the inventory: picks its source, then adds what the hardware knows. */
#include "launcher/inventory/ask_drivers.h"
#include "launcher/inventory/await_driver.h"
#include "launcher/inventory/discover.h"
#include "launcher/inventory/keeping.h"
#include "launcher/inventory/nvidia.h"
#include "launcher/inventory/slurm_files.h"
#include "launcher/inventory/slurmd_query.h"

#define FIRST_WITHOUT_ECORES 2302
#define FIRST_TO_DETECT_UNASKED 2605
#define SLURMD_RETRY_DELAY (300 * USEC_PER_SEC)

/* The machine that a line describes. Without the size of a socket, its CPUs= tell more. */
static struct geometry guess_machine(const struct slurm_conf *slurm)
{
    struct geometry geometry = slurm_conf_geometry(slurm);

    if (slurm->sockets && !slurm->cores_per_socket)
        geometry.cores_per_socket = (int)max_of(slurm->cpus / geometry.threads / slurm->sockets, 1);
    return geometry;
}

static int load_topology(struct pool *pool, const struct inventory_query *query,
                         struct inventory *inventory, struct error *error)
{
    const struct slurm_conf *slurm = &inventory->slurm;
    const char *parameters = or_else(slurm->parameters, "");
    struct geometry line = guess_machine(slurm);
    struct counting counting = {
        .without_ecores = slurm->node && !strcasestr(parameters, "allow_ecores") &&
                          slurm_is_at_least(slurm->release, FIRST_WITHOUT_ECORES),
        .least_cores = slurm->cores_per_socket ? line.sockets * line.cores_per_socket : 0,
    };

    /* For another node, its own line is a better guess than this machine. */
    if (!query->topology && query->directory && !inventory->is_this_host &&
        (slurm->cpus || slurm->cores_per_socket))
        return topology_make(pool, line.sockets, line.cores_per_socket, line.threads,
                             &inventory->topology, error);
    if (strcasestr(parameters, "l3cache_as_socket"))
        counting.socket = SOCKET_L3;
    else if (strcasestr(parameters, "numa_node_as_socket"))
        counting.socket = SOCKET_NUMA;

    struct idset online;
    int r = topology_load(pool, query->topology, counting, &inventory->topology, error);
    /* A slurmd that starts while CPUs are offline counts without them, and so do we then. */
    if (r >= 0 && !query->topology && (!query->slurm || query->last.origin == inventory->origin) &&
        idset_parse(or_else(file_value(pool, ONLINE_CPUS), ""), &online, error) >= 0)
        topology_keep_numbers(pool, &inventory->topology, &query->last.topology, &online);
    return r;
}

/* CoreSpecCount= takes the top core of the top socket, then of each lower socket, and so on. */
static struct idset reserved_cores(const struct inventory *inventory)
{
    const struct slurm_conf *slurm = &inventory->slurm;
    int sockets = topology_count_sockets(&inventory->topology);
    struct idset cores = {0};

    EACH_ID (cpu, &slurm->cpu_spec)
        idset_add(&cores, cpu / inventory->slurm_threads);
    for (int taken = 0; sockets && taken < slurm->core_spec_count; taken++) {
        int per_socket = (int)inventory->topology.n_cores / sockets;
        int from_bottom = taken % sockets * per_socket + taken / sockets;
        idset_add(&cores,
                  slurm->spec_cores_first ? from_bottom : sockets * per_socket - 1 - from_bottom);
    }
    return cores;
}

static void count_as_slurm(struct inventory *inventory)
{
    const struct slurm_conf *slurm = &inventory->slurm;
    const struct topology *topology = &inventory->topology;
    struct geometry line = slurm_conf_geometry(slurm);
    bool by_hardware = slurm->dynamic_line && !slurm->cpus && !slurm->sockets &&
                       !slurm->cores_per_socket && !slurm->threads && topology->n_cores;

    inventory->slurm_threads = by_hardware ? idset_count(&topology->cores[0].cpus) : line.threads;
    inventory->slurm_cores =
        by_hardware ? (int)topology->n_cores : line.sockets * line.cores_per_socket;
    inventory->reserved_cores = reserved_cores(inventory);
}

static bool counts_gpus(const struct slurm_conf *slurm)
{
    return slurm_conf_count(slurm, "gpu") > 0;
}

/*
 * slurmd ignores the GPUs that it detects unless slurm.conf counts some. It also ignores a
 * detector that it does not know, but the one on this node may be newer than we are.
 */
static bool slurmd_detects(const struct inventory_query *query, const struct inventory *inventory)
{
    const char *detector = inventory->gres_conf.autodetect;

    return detector && (!query->directory || is_gpu_detector(detector)) &&
           counts_gpus(&inventory->slurm);
}

/* The TPUs that slurmd finds replace those of gres.conf, as their files change at each boot. */
static bool slurmd_detects_tpus(const struct inventory *inventory)
{
    return slurm_conf_count(&inventory->slurm, "tpu") && !inventory->gres_conf.detection_off &&
           slurm_is_at_least(inventory->slurm.release, SLURM_26_11);
}

/*
 * Slurm's numbers are positions. The controller, or a slurmd that has run since before the loss,
 * keeps a device's place when it vanishes, so ours would name the next job's.
 */
static int refuse_gap(const struct inventory *inventory, const char *name, const char *source,
                      struct error *error)
{
    int64_t counted = slurm_conf_count(&inventory->slurm, name);
    int found = 0;

    while (gres_list_find(&inventory->gres, name, found))
        found++;
    if (found >= counted)
        return 0;
    return fail(error, ENODEV,
                "%s lists %d %s, and slurm.conf counts %lld, so Slurm's numbers may name other "
                "devices; bring back what is missing, or lower Gres= and restart slurmd",
                source, found, name, (long long)counted);
}

/* From 26.11 on, the controller saves the order of a node's GPUs if each has a UUID. */
static bool has_saved_order(const struct inventory *inventory)
{
    EACH (gres, inventory->gres.at, inventory->gres.n)
        if (streq(gres->name, "gpu") && !gres->uuid)
            return false;
    return gres_list_find(&inventory->gres, "gpu", 0) &&
           slurm_is_at_least(inventory->slurm.release, SLURM_26_11);
}

static int merge_with_slurm(struct pool *pool, struct inventory *inventory, struct error *error)
{
    int r = gres_merge(pool, &inventory->gres_conf, &inventory->slurm, &inventory->gres, error);

    if (r >= 0 && has_saved_order(inventory) &&
        refuse_gap(inventory, "gpu", "gres.conf", error) < 0)
        return fail_at(error, inventory->slurm.place, "%s", error->text);
    return r;
}

/* slurmd -Z counts the GPUs by itself if nothing else names any. */
static bool slurmd_counts_gpus(const struct inventory *inventory)
{
    const struct gres_conf *conf = &inventory->gres_conf;

    EACH (record, conf->records, conf->n_records)
        if (strcaseeq(record->gres.name, "gpu"))
            return false;
    return inventory->slurm.dynamic_line && inventory->slurm.release >= FIRST_TO_DETECT_UNASKED &&
           !conf->detection_off && !counts_gpus(&inventory->slurm) &&
           strv_has(&inventory->slurm.gres_types, "gpu");
}

static int ask_slurmd(struct pool *pool, const struct inventory_query *query,
                      struct inventory *inventory, struct error *error)
{
    struct gres_conf *conf = &inventory->gres_conf;
    bool expects_gpus = counts_gpus(&inventory->slurm);
    const struct drivers *drivers = &query->drivers;
    struct toolbox tools = query->tools;

    int r = gres_conf_check_alike(pool, conf, &inventory->slurm, error);
    if (r < 0)
        return r;
    /* slurmd -G would hang in the same driver, or wait for it while others wait for us. */
    if ((drivers->hangs || drivers->outdated) && !query->directory && !query->without_slurmd)
        return fail(error, EAGAIN, "%s", drivers->silence);
    if (!conf->autodetect) {
        conf->autodetect = slurmd_detects_tpus(inventory) ? "tpu" : "full";
        conf->autodetect_place = inventory->slurm.place;
    }
    tools.slurm_conf = inventory->slurm_conf_path;
    inventory->undetected =
        query->directory || query->without_slurmd || (geteuid() != 0 && !query->root);
    if (inventory->undetected)
        r = fail(error, EPERM,
                 "only slurmd -G knows the devices; run this as root on the node, without --conf");
    else
        r = slurmd_ask_gres(pool, &tools, &inventory->slurm, &inventory->inputs, &inventory->gres,
                            error);
    if (r == -ENODATA && !expects_gpus && !slurmd_detects_tpus(inventory))
        return 0;
    if (r >= 0 && expects_gpus && !gres_list_find(&inventory->gres, "gpu", 0))
        r = fail(error, ENODATA,
                 "slurmd -G found no GPU, though slurm.conf has some; check the driver");
    if (r >= 0)
        r = refuse_gap(inventory, "gpu", "slurmd -G", error);
    if (r >= 0 && slurmd_detects_tpus(inventory))
        r = refuse_gap(inventory, "tpu", "slurmd -G", error);
    if (r < 0 && drivers->fault && !inventory->undetected)
        return fail(error, EAGAIN, "%s", drivers->fault);
    if (r == -ETIMEDOUT && (drivers->silence || drivers->slowest > DRIVER_PATIENCE))
        return fail(error, EAGAIN,
                    "the GPU driver is too slow for slurmd -G; enable nvidia-persistenced");
    if (r < 0)
        return fail_at(error, conf->autodetect_place, "AutoDetect=%s: %s", conf->autodetect,
                       error->text);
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

static const char *why_discovery_waits(const struct discovery *discovery)
{
    const struct drivers *drivers = &discovery->drivers;

    if (drivers->silence &&
        (!drivers->n_gpus || (drivers->outdated && nvidia_has_unknown_card(discovery))))
        return drivers->silence;
    return discovery_has_cards(discovery) ? NULL : drivers->fault;
}

/* Returns whether a driver is why the listing has failed with `result`, or has lost the GPUs. */
static bool await_driver(const struct inventory_query *query, const struct discovery *discovery,
                         int result, const struct error *error, struct inventory *inventory)
{
    /* Slurm's numbers are its own, and a new slurmd over a working driver may have others. */
    bool stands = !query->accepts_loss && !query->last.slurm_conf_path == !query->slurm &&
                  (!query->slurm || query->drivers.fault || result != -EAGAIN ||
                   query->last.origin == inventory->origin);
    const struct inventory *last = stands ? &query->last : &(struct inventory){0};
    const char *cause = result == -EAGAIN
                            ? pool_strdup(discovery->pool, error->text)
                            : driver_loss(discovery, last, result < 0 ? NULL : &inventory->gres);

    if (!cause || inventory->undetected)
        return false;
    inventory_await_driver(discovery, last, cause, inventory);
    /* The end of a silence changes no input. Only a build that ran slurmd -G in vain is costly. */
    if (result == -EAGAIN && !query->drivers.fault)
        inventory->expires =
            monotonic_usec() + (monotonic_usec() < query->tools.deadline ? 0 : SLURMD_RETRY_DELAY);
    return true;
}

static int list_gres(struct pool *pool, const struct inventory_query *query, bool has_conf,
                     struct inventory *inventory, struct error *error)
{
    struct discovery discovery = {.pool = pool,
                                  .root = or_else(query->root, ""),
                                  .drivers = query->drivers,
                                  .topology = &inventory->topology};
    const struct gres_conf *conf = &inventory->gres_conf;
    bool looks = !query->directory || query->root;
    int r;

    if (looks)
        discover_gpus(&discovery);
    inventory->undetected =
        !inventory->slurm.node && !looks && conf->autodetect && !conf->warnings.n;
    if (inventory->undetected)
        r = fail_at(error, conf->autodetect_place,
                    "AutoDetect=%s: only the drivers know the devices; run this on the node, "
                    "without --conf",
                    conf->autodetect);
    else if (!inventory->slurm.node && looks && (!has_conf || conf->autodetect) &&
             why_discovery_waits(&discovery))
        r = fail(error, EAGAIN, "%s", why_discovery_waits(&discovery));
    else if (!inventory->slurm.node)
        r = merge_without_slurm(pool, &discovery, has_conf, inventory, error);
    else if (slurmd_detects(query, inventory) || slurmd_counts_gpus(inventory) ||
             slurmd_detects_tpus(inventory))
        r = ask_slurmd(pool, query, inventory, error);
    else
        r = merge_with_slurm(pool, inventory, error);
    if (looks && await_driver(query, &discovery, r, error, inventory))
        return 0;
    if (r < 0)
        return inventory->undetected ? r : gres_conf_blame(conf, r, error);

    struct controllers controllers = {
        file_value(pool, "%s" CGROUP_ROOT "/cgroup.controllers", discovery.root),
        file_value(pool, "%s" CGROUP_ROOT "/dmem.capacity", discovery.root)};
    gres_list_sort(&inventory->gres);
    EACH (gres, inventory->gres.at, inventory->gres.n) {
        discovery_enrich(&discovery, gres);
        gres_find_keeping(pool, &query->drivers, &controllers, gres);
        gres->cpus = topology_cpus_of(&inventory->topology, &gres->cores);
    }
    nvidia_add_links(pool, &query->drivers, &inventory->gres);
    EACH (gpu, query->drivers.gpus, query->drivers.n_gpus)
        if (gpu->memory_node)
            *PUSH(pool, inventory->gpu_memory, inventory->n_gpu_memory) =
                (struct gpu_memory){gpu->file, gpu->memory_node};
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
                    ? slurm_files_read(pool, query, path, inventory, error)
                    : gres_conf_read(pool, pool_printf(pool, "%s/gres.conf", query->directory),
                                     inventory, error);
        return r < 0 ? r : 1;
    }
    if (query->slurm) {
        const char *path = slurm_files_find(pool, query);
        int r = path ? slurm_files_read(pool, query, path, inventory, error)
                     : fail(error, ENOENT,
                            "could not ask Slurm: there is no slurm.conf; start slurmd, or set "
                            "SlurmConf=");
        return r < 0 ? r : 1;
    }

    const char *path = pool_printf(pool, "%s" LOCAL_GRES_CONF, root);
    int r = gres_conf_read(pool, path, inventory, error);
    if (r == -ENOENT)
        return 0;
    for (size_t i = 0; r >= 0 && i < inventory->inputs.n; i++)
        r = path_check_trusted(inventory->inputs.at[i], error);
    return r < 0 ? r : 1;
}

int inventory_build(struct pool *pool, const struct inventory_query *query, struct inventory *ret,
                    struct error *error)
{
    *ret = (struct inventory){
        .node = or_else(query->node, or_else(query->own_node, short_hostname(pool))),
        .identity = drivers_identity(pool, &query->drivers),
        .origin = inventory_origin(pool, query)};

    int has_conf = read_files(pool, query, ret, error);
    if (has_conf < 0)
        return has_conf;
    ret->stamp = inventory_stamp(pool, &ret->inputs);
    int r = load_topology(pool, query, ret, error);
    if (r < 0)
        return r;

    count_as_slurm(ret);
    return list_gres(pool, query, has_conf, ret, error);
}
