/* The node's cores in hwloc's logical order, which is how Slurm numbers them. */
#pragma once

#include "pam_gres/base/record.h"

#define ONLINE_CPUS "/sys/devices/system/cpu/online"

struct core {
    int socket, numa;
    struct idset cpus; /* the kernel's numbers */
    bool offline;      /* all of them are */
};

struct topology {
    struct core *cores;
    size_t n_cores;
};

/* What counts as a socket: Slurm's l3cache_as_socket and numa_node_as_socket. */
enum socket_kind { SOCKET_PACKAGE, SOCKET_L3, SOCKET_NUMA };

/* How Slurm counts the hardware. */
struct counting {
    enum socket_kind socket;
    bool without_ecores; /* Intel's efficiency cores are left out ... */
    int least_cores;     /* ... unless fewer than this many would remain */
};

extern const struct row_type core_row;

/* `description` is an hwloc XML file, a synthetic string, or NULL for this machine. */
int topology_load(struct pool *pool, const char *description, struct counting counting,
                  struct topology *ret, struct error *error);

/*
 * hwloc leaves offline CPUs out, and so renumbers the cores after them. If that is all that tells
 * `now` from `last`, it gets the cores of `last` back, with those that are offline marked. Pure.
 */
void topology_keep_numbers(struct pool *pool, struct topology *now, const struct topology *last,
                           const struct idset *online);

/* A machine of this size, whose CPUs are numbered in order. */
int topology_make(struct pool *pool, int sockets, int cores_per_socket, int threads,
                  struct topology *ret, struct error *error);

struct idset topology_all_cores(const struct topology *topology);
struct idset topology_online_cores(const struct topology *topology);
int topology_count_sockets(const struct topology *topology);
struct idset topology_socket_cores(const struct topology *topology, int socket);
/* These four skip numbers that the node does not have. */
struct idset topology_cpus_of(const struct topology *topology, const struct idset *cores);
struct idset topology_cores_of(const struct topology *topology, const struct idset *cpus);
struct idset topology_sockets_of(const struct topology *topology, const struct idset *cores);
/* Every core of the sockets that the cores touch. */
struct idset topology_whole_sockets(const struct topology *topology, const struct idset *cores);
