#include "launcher/inventory/topology.h"

#include "launcher/common/sets.h"

static const struct field core_fields[] = {
    FIELD("Socket", struct core, socket),
    FIELD("Numa", struct core, numa),
    FIELD("Cpus", struct core, cpus),
    FIELD("Offline", struct core, offline),
};

const struct row_type core_row = ROW_TYPE("Core", struct core, core_fields);

void topology_keep_numbers(struct pool *pool, struct topology *now, const struct topology *last,
                           const struct idset *online)
{
    struct idset all = idset_below(IDSET_SIZE);
    struct idset had = topology_cpus_of(last, &all), has = topology_cpus_of(now, &all);
    struct idset left = idset_common(&had, online);

    if (idset_equal(&left, &had) || !idset_equal(&left, &has))
        return;
    *now = (struct topology){0};
    EACH (old, last->cores, last->n_cores)
        *PUSH(pool, now->cores, now->n_cores) =
            (struct core){old->socket, old->numa, old->cpus, !idset_overlap(&old->cpus, online)};
}

int topology_make(struct pool *pool, int sockets, int cores_per_socket, int threads,
                  struct topology *ret, struct error *error)
{
    if ((int64_t)sockets * cores_per_socket * threads > IDSET_SIZE)
        return fail(error, E2BIG, "the node has more than the limit of %d CPUs", IDSET_SIZE);

    *ret = (struct topology){0};
    for (int number = 0; number < sockets * cores_per_socket; number++) {
        struct core *core = PUSH(pool, ret->cores, ret->n_cores);
        core->socket = number / cores_per_socket;
        for (int thread = 0; thread < threads; thread++)
            idset_add(&core->cpus, number * threads + thread);
    }
    return 0;
}

struct idset topology_all_cores(const struct topology *topology)
{
    return idset_below((int)topology->n_cores);
}

struct idset topology_online_cores(const struct topology *topology)
{
    struct idset cores = {0};

    for (size_t core = 0; core < topology->n_cores; core++)
        if (!topology->cores[core].offline)
            idset_add(&cores, (int)core);
    return cores;
}

int topology_count_sockets(const struct topology *topology)
{
    return topology->n_cores ? topology->cores[topology->n_cores - 1].socket + 1 : 0;
}

struct idset topology_socket_cores(const struct topology *topology, int socket)
{
    struct idset cores = {0};

    for (size_t core = 0; core < topology->n_cores; core++)
        if (topology->cores[core].socket == socket)
            idset_add(&cores, (int)core);
    return cores;
}

struct idset topology_cpus_of(const struct topology *topology, const struct idset *cores)
{
    struct idset cpus = {0};

    EACH_ID (core, cores)
        if ((size_t)core < topology->n_cores)
            idset_merge(&cpus, &topology->cores[core].cpus);
    return cpus;
}

struct idset topology_cores_of(const struct topology *topology, const struct idset *cpus)
{
    struct idset cores = {0};

    for (size_t core = 0; core < topology->n_cores; core++)
        if (idset_overlap(&topology->cores[core].cpus, cpus))
            idset_add(&cores, (int)core);
    return cores;
}

struct idset topology_sockets_of(const struct topology *topology, const struct idset *cores)
{
    struct idset sockets = {0};

    EACH_ID (core, cores)
        if ((size_t)core < topology->n_cores)
            idset_add(&sockets, topology->cores[core].socket);
    return sockets;
}

struct idset topology_whole_sockets(const struct topology *topology, const struct idset *cores)
{
    struct idset sockets = topology_sockets_of(topology, cores), whole = {0};

    for (size_t core = 0; core < topology->n_cores; core++)
        if (idset_has(&sockets, topology->cores[core].socket))
            idset_add(&whole, (int)core);
    return whole;
}
