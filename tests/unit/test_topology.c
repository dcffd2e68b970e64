/* From Slurm's core numbers to the kernel's CPU numbers. */
#include "tests/unit/support.h"

#include <hwloc.h>
#include <stdlib.h>

/* As on most x86 servers: the first threads of all cores, then the second ones. */
#define THREADS_APART "pack:2 core:32 pu:2(indexes=2*64:1*2)"

static struct topology topology;

static int load(const char *description, enum socket_kind kind)
{
    return topology_load(scratch, description, kind, &topology, &problem);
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
