/* From Slurm's core numbers to the kernel's CPU numbers. */
#include "tests/unit/support.h"

#include <hwloc.h>
#include <stdlib.h>

/* As on most x86 servers: the first threads of all cores, then the second ones. */
#define THREADS_APART "pack:2 core:32 pu:2(indexes=2*64:1*2)"

static struct topology topology;

static int load(const char *description, enum socket_kind kind)
{
    return topology_load(scratch, description, (struct counting){.socket = kind}, &topology,
                         &problem);
}

static const char *cpus_of(const char *list)
{
    struct idset cores = ids(list);
    return ids_text(topology_cpus_of(&topology, &cores));
}

static const char *cores_of(const char *list)
{
    struct idset cpus = ids(list);
    return ids_text(topology_cores_of(&topology, &cpus));
}

TEST(interleaved_threads_past_64_cpus)
{
    static const struct example examples[] = {
        {"0", "0,64"},
        {"31-32", "31-32,95-96"},
        {"63", "63,127"},
        {"60-200", "60-63,124-127"},
    };
    expect_ok(load(THREADS_APART, SOCKET_PACKAGE));
    expect_each(cpus_of, examples);
    expect(cores_of("1,66,127-128"), "1-2,63");
    expect(ids_text(topology_socket_cores(&topology, 1)), "32-63");
}

TEST(cpus_that_alternate_between_sockets)
{
    expect_ok(load("pack:2 core:2 pu:2(indexes=0,4,2,6,1,5,3,7)", SOCKET_PACKAGE));
    expect(cpus_of("0-1"), "0,2,4,6");
    expect(cpus_of("2"), "1,5");
}

TEST(a_thousand_cpus)
{
    expect_ok(load("pack:4 core:64 pu:4", SOCKET_PACKAGE));
    expect(cpus_of("16,255"), "64-67,1020-1023");
    assert_int_equal(topology_count_sockets(&topology), 4);
}

TEST(what_counts_as_a_socket)
{
    const char *machine = "pack:2 numa:2 l3:2 core:2 pu:1";
    const int sockets[] = {[SOCKET_PACKAGE] = 2, [SOCKET_NUMA] = 4, [SOCKET_L3] = 8};

    for (int kind = 0; kind < 3; kind++) {
        expect_ok(load(machine, (enum socket_kind)kind));
        assert_int_equal(topology_count_sockets(&topology), sockets[kind]);
        assert_int_equal(topology.cores[9].numa, 2);
    }
}

TEST(a_numa_node_without_cores_is_no_socket)
{
    expect_ok(load("pack:2 [numa] [numa] core:4 pu:1", SOCKET_NUMA));
    assert_int_equal(topology_count_sockets(&topology), 2);
    expect(ids_text(topology_socket_cores(&topology, 1)), "4-7");
}

/* Four cores, of which the first two are for performance, in the XML of this version. */
static const char *hybrid_machine(const char *version)
{
    struct text xml = {.pool = scratch};

#define OBJECT(type, index, cpus, end) \
    text_add(&xml, \
             "<object type=\"%s\" os_index=\"%d\" cpuset=\"0x%x\" complete_cpuset=\"0x%x\" " \
             "nodeset=\"0x1\" complete_nodeset=\"0x1\"%s>\n", \
             type, index, cpus, cpus, end)
    text_add(&xml, "<?xml version=\"1.0\"?>\n<topology version=\"%s\">\n", version);
    OBJECT("Machine", 0, 0xf, " allowed_cpuset=\"0xf\" allowed_nodeset=\"0x1\"");
    OBJECT("NUMANode", 0, 0xf, "/");
    for (int core = 0; core < 4; core++) {
        OBJECT("Core", core, 1 << core, "");
        OBJECT("PU", core, 1 << core, "/");
        text_add(&xml, "</object>\n");
    }
    text_add(&xml,
             "</object>\n"
             "<cpukind cpuset=\"0xc\"><info name=\"CoreType\" value=\"IntelAtom\"/></cpukind>\n"
             "<cpukind cpuset=\"0x3\"><info name=\"CoreType\" value=\"IntelCore\"/></cpukind>\n"
             "</topology>\n");
    put_file("hybrid.xml", text_get(&xml));
    return "hybrid.xml";
}

static const char *cores_under_slurm(const char *lines)
{
    struct inventory_query query = {
        .directory = "etc", .node = "n1", .topology = hybrid_machine("2.0")};
    struct inventory inventory;

    put_file("etc/slurm.conf", lines);
    return inventory_build(scratch, &query, &inventory, &problem) < 0
               ? NULL
               : ids_text(topology_all_cores(&inventory.topology));
}

TEST(slurm_leaves_efficiency_cores_out)
{
    static const struct example examples[] = {
        {"NodeName=n1 Sockets=1 CoresPerSocket=2", "0-1"},
        {"NodeName=n1", "0-1"},
        {"SlurmdParameters=Allow_ECores\nNodeName=n1", "0-3"},
        {"NodeName=n1 Parameters=allow_ecores", "0-3"},
        {"NodeName=n1 Sockets=1 CoresPerSocket=4", "0-3"}, /* so it is a Slurm that counts them */
    };
    expect_each(cores_under_slurm, examples);
    expect_ok(load(hybrid_machine("2.0"), SOCKET_PACKAGE));
    assert_int_equal(topology.n_cores, 4);
}

TEST(xml_of_a_newer_hwloc)
{
    expect_error(load(hybrid_machine("9.0"), SOCKET_PACKAGE), "from hwloc 9, which is newer than");
}

TEST(without_cores_each_cpu_is_one)
{
    expect_ok(load("pack:2 pu:3", SOCKET_PACKAGE));
    expect(cpus_of("4"), "4");
}

TEST(xml_file)
{
    hwloc_topology_t machine;

    assert_int_equal(hwloc_topology_init(&machine), 0);
    assert_int_equal(hwloc_topology_set_synthetic(machine, THREADS_APART), 0);
    assert_int_equal(hwloc_topology_load(machine), 0);
    assert_int_equal(hwloc_topology_export_xml(machine, "node.xml", 0), 0);
    hwloc_topology_destroy(machine);

    expect_ok(load("node.xml", SOCKET_PACKAGE));
    expect(cpus_of("40"), "40,104");
}

TEST(bad_descriptions)
{
    put_file("text.xml", "not XML");
    expect_error(load("text.xml", SOCKET_PACKAGE), "text.xml is not an hwloc XML file");
    expect_error(load("gone.xml", SOCKET_PACKAGE), "cannot read gone.xml");
    expect_error(load("two sockets", SOCKET_PACKAGE), "neither a file nor a topology");
    expect_error(load("pack:1000 core:1000 pu:1000", SOCKET_PACKAGE), "limit of 4096 CPUs");
    expect_error(load("pack:1 pu:0x7fffffff", SOCKET_PACKAGE), "limit of 4096 CPUs");
    expect_error(load("core:1 pu:2(indexes=0,5000)", SOCKET_PACKAGE), "limit of 4096 CPUs");
}

TEST(the_environment_cannot_swap_the_machine)
{
    expect_ok(load(NULL, SOCKET_PACKAGE));
    size_t real = topology.n_cores;

    assert_int_equal(setenv("HWLOC_SYNTHETIC", format("core:%zu pu:1", real + 1), 1), 0);
    expect_ok(load(NULL, SOCKET_PACKAGE));
    assert_int_equal(topology.n_cores, real);
}

TEST(cores_keep_their_numbers_while_cpus_are_offline)
{
    struct topology last, now = {(struct core[]){{.cpus = ids("0-1")}, {.cpus = ids("4")}}, 2};
    struct idset online = ids("0-1,4"), more = ids("0-2,4");

    expect_ok(topology_make(scratch, 1, 3, 2, &last, &problem));
    topology_keep_numbers(scratch, &now, &last, &more); /* so this is another machine */
    assert_int_equal(now.n_cores, 2);
    topology_keep_numbers(scratch, &now, &last, &online);
    expect(ids_text(topology_online_cores(&now)), "0,2");
    expect(ids_text(now.cores[2].cpus), "4-5");
}
