#include "launcher/inventory/topology.h"

#include <ctype.h>
#include <hwloc.h>
#include <stdlib.h>

static const struct field core_fields[] = {
    FIELD("Socket", struct core, socket),
    FIELD("Numa", struct core, numa),
    FIELD("Cpus", struct core, cpus),
};

const struct row_type core_row = ROW_TYPE("Core", struct core, core_fields);

static void destroy_topology(hwloc_topology_t *machine)
{
    if (*machine)
        hwloc_topology_destroy(*machine);
}

/* hwloc would build any size of synthetic machine, however long that takes. */
static bool synthetic_is_small(const char *text)
{
    int64_t cpus = 1;
    char *end;

    for (char before = ' '; *text && cpus <= IDSET_SIZE; before = text[-1]) {
        if (*text == '(' || *text == '[') {
            text += strcspn(text, *text == '(' ? ")" : "]");
        } else if (!isalnum((unsigned char)before) && isdigit((unsigned char)*text)) {
            unsigned long arity = strtoul(text, &end, 0); /* in any base, as hwloc reads it */
            cpus *= arity > IDSET_SIZE ? IDSET_SIZE + 1 : (int64_t)arity;
            text = end;
        } else {
            text++;
        }
    }
    return cpus <= IDSET_SIZE;
}

static int fail_not_xml(const char *path, struct error *error)
{
    return fail(error, EINVAL, "%s is not an hwloc XML file; make one with lstopo FILE.xml", path);
}

static int choose_source(struct pool *pool, hwloc_topology_t machine, const char *description,
                         struct error *error)
{
    struct file file;

    if (strchr(description, '/') || ends_with(description, ".xml") ||
        access(description, F_OK) == 0) {
        int r = file_read(pool, description, &file, error);
        const char *xml =
            r < 0 ? NULL : or_else(after_prefix(file.data, "\xef\xbb\xbf"), file.data);
        if (xml && hwloc_topology_set_xmlbuffer(machine, xml, (int)strlen(xml) + 1) < 0)
            return fail_not_xml(description, error);
        return r;
    }
    if (!synthetic_is_small(description))
        return fail(error, E2BIG, "'%.60s' has more than the limit of %d CPUs", description,
                    IDSET_SIZE);
    if (hwloc_topology_set_synthetic(machine, description) < 0)
        return fail(error, EINVAL,
                    "'%.60s' is neither a file nor a topology such as 'pack:2 core:32 pu:2', "
                    "which ends in the threads of a core",
                    description);
    return 0;
}

static int position_of_ancestor(hwloc_topology_t machine, hwloc_obj_type_t type, hwloc_obj_t object)
{
    hwloc_obj_t ancestor = hwloc_get_ancestor_obj_by_type(machine, type, object);
    return ancestor ? (int)ancestor->logical_index : 0;
}

static int add_core(struct pool *pool, hwloc_topology_t machine, hwloc_obj_t object,
                    enum socket_kind kind, struct topology *topology, struct error *error)
{
    struct core *core = PUSH(pool, topology->cores, topology->n_cores);

    core->numa = (int)max_of(hwloc_bitmap_first(object->nodeset), 0);
    hwloc_obj_t numa = hwloc_get_numanode_obj_by_os_index(machine, (unsigned)core->numa);
    if (kind == SOCKET_NUMA)
        core->socket = numa ? (int)numa->logical_index : 0;
    else
        core->socket = position_of_ancestor(
            machine, kind == SOCKET_L3 ? HWLOC_OBJ_L3CACHE : HWLOC_OBJ_PACKAGE, object);

    for (int cpu = -1; (cpu = hwloc_bitmap_next(object->cpuset, cpu)) >= 0;) {
        if (cpu >= IDSET_SIZE)
            return fail(error, E2BIG, "the node has more than the limit of %d CPUs", IDSET_SIZE);
        idset_add(&core->cpus, cpu);
    }
    return 0;
}

int topology_load(struct pool *pool, const char *description, enum socket_kind kind,
                  struct topology *ret, struct error *error)
{
    static const char *const steering[] = {"HWLOC_FSROOT",  "HWLOC_CPUID_PATH", "HWLOC_SYNTHETIC",
                                           "HWLOC_XMLFILE", "HWLOC_COMPONENTS", "HWLOC_THISSYSTEM"};
    CLEANUP(destroy_topology) hwloc_topology_t machine = NULL;

    /* Plugins start GPU drivers and X11, and the variables could swap the machine for another. */
    (void)setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
    EACH (name, steering, ARRAY_SIZE(steering))
        (void)unsetenv(*name);
    if (hwloc_topology_init(&machine) < 0)
        return fail_errno(error, "cannot start hwloc");

    int r = description ? choose_source(pool, machine, description, error) : 0;
    if (r < 0)
        return r;
    if (hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                                              HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) < 0 ||
        hwloc_topology_load(machine) < 0)
        return description ? fail_not_xml(description, error)
                           : fail_errno(error, "hwloc cannot load the topology of this machine");

    hwloc_obj_type_t type =
        hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_CORE) > 0 ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    *ret = (struct topology){0};
    for (hwloc_obj_t core = NULL;
         r >= 0 && (core = hwloc_get_next_obj_by_type(machine, type, core));)
        r = add_core(pool, machine, core, kind, ret, error);
    return r;
}

struct idset topology_all_cores(const struct topology *topology)
{
    return idset_below((int)topology->n_cores);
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
