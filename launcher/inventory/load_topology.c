/* Reads the sockets and cores of a machine with hwloc. */
#include "launcher/inventory/topology.h"

#include <ctype.h>
#include <hwloc.h>
#include <stdlib.h>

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

static int fail_not_xml(struct pool *pool, const char *path, struct error *error)
{
    const char *mark = "<topology version=\"";
    const char *version = strstr(or_else(file_value(pool, "%s", path), ""), mark);
    long major = version ? strtol(version + strlen(mark), NULL, 10) : 0;

    if (major > HWLOC_API_VERSION >> 16)
        return fail(error, EINVAL,
                    "%s is from hwloc %ld, which is newer than this hwloc " HWLOC_VERSION
                    "; make it again with lstopo --export-xml-flags v2 FILE.xml",
                    path, major);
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
            return fail_not_xml(pool, description, error);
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

static const char *kind_info(hwloc_topology_t machine, int kind, hwloc_bitmap_t cpus,
                             const char *name)
{
    struct hwloc_info_s *infos = NULL;
    unsigned count = 0;

    (void)hwloc_cpukinds_get_info(machine, (unsigned)kind, cpus, NULL, &count, &infos, 0);
    EACH (info, infos, count)
        if (strcaseeq(info->name, name))
            return info->value;
    return NULL;
}

/* Slurm keeps the performance cores, and those that have the frequency of one. */
static void remove_ecores(struct pool *pool, hwloc_topology_t machine, int least_cores)
{
    hwloc_bitmap_t kept = hwloc_bitmap_alloc(), cpus = hwloc_bitmap_alloc();
    int kinds = kept && cpus ? hwloc_cpukinds_get_nr(machine, 0) : 0;
    struct strv frequencies = {0};

    for (int pass = 0; pass < 2 * kinds; pass++) {
        const char *frequency = kind_info(machine, pass % kinds, cpus, "FrequencyMaxMHz");
        if (!strcaseeq(kind_info(machine, pass % kinds, cpus, "CoreType"), "IntelCore") &&
            !(frequency && strv_has(&frequencies, frequency)))
            continue;
        (void)hwloc_bitmap_or(kept, kept, cpus);
        if (frequency)
            strv_add(pool, &frequencies, frequency);
    }
    if (kinds > 0 && hwloc_get_nbobjs_inside_cpuset_by_type(machine, kept, HWLOC_OBJ_CORE) >=
                         max_of(least_cores, 1))
        (void)hwloc_topology_restrict(machine, kept, 0);
    hwloc_bitmap_free(kept);
    hwloc_bitmap_free(cpus);
}

/* For numa_node_as_socket, Slurm takes whatever the first NUMA node is attached to. */
static hwloc_obj_type_t socket_type(hwloc_topology_t machine, enum socket_kind kind)
{
    hwloc_obj_t numa = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, NULL);

    if (kind == SOCKET_NUMA && numa && numa->parent)
        return numa->parent->type;
    return kind == SOCKET_L3 ? HWLOC_OBJ_L3CACHE : HWLOC_OBJ_PACKAGE;
}

static hwloc_obj_t socket_of(hwloc_obj_t object, hwloc_obj_type_t type)
{
    while (object && object->type != type)
        object = object->parent;
    return object;
}

/* Sockets are counted off as their cores come, so one that has none takes no number. */
static int add_core(struct pool *pool, hwloc_obj_t object, hwloc_obj_type_t socket,
                    struct topology *topology, struct error *error)
{
    int sockets = topology_count_sockets(topology);
    bool is_first = !sockets || socket_of(object, socket) != socket_of(object->prev_cousin, socket);
    struct core *core = PUSH(pool, topology->cores, topology->n_cores);

    core->numa = (int)max_of(hwloc_bitmap_first(object->nodeset), 0);
    core->socket = is_first ? sockets : sockets - 1;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(object->cpuset, cpu)) >= 0;) {
        if (cpu >= IDSET_SIZE)
            return fail(error, E2BIG, "the node has more than the limit of %d CPUs", IDSET_SIZE);
        idset_add(&core->cpus, cpu);
    }
    return 0;
}

int topology_load(struct pool *pool, const char *description, struct counting counting,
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
    /* That part moves the process to each CPU in turn. Only an x86 machine has it. */
    (void)hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) < 0 ||
        hwloc_topology_load(machine) < 0)
        return description ? fail_not_xml(pool, description, error)
                           : fail_errno(error, "hwloc cannot load the topology of this machine");

    if (counting.without_ecores)
        remove_ecores(pool, machine, counting.least_cores);
    hwloc_obj_type_t socket = socket_type(machine, counting.socket);
    hwloc_obj_type_t type =
        hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_CORE) > 0 ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    *ret = (struct topology){0};
    for (hwloc_obj_t core = NULL;
         r >= 0 && (core = hwloc_get_next_obj_by_type(machine, type, core));)
        r = add_core(pool, core, socket, ret, error);
    return r;
}
