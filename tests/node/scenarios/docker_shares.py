"""Containers in a share of a GPU's memory."""

from harness import expect

from ._docker import ALL, running, start
from ._leases import await_no_lease, gres, submit
from ._shares import (CAPPING, CONTEXT, Training, expect_cap, expect_leases, load_cards, most_in,
                      reason_of)

MODE = "none"
SUITES = ("containers",)
QUARTER = "-G tesla:1 --gpu-mem=4G"
# The stand-in driver is the node's, so the program runs in the node's root directory.
WORK = "busybox chroot /node /usr/local/bin/gpu_work"
DOCKER = f"docker run --rm {ALL} -v /:/node"


def test_the_watch_sums_a_leases_containers(node):
    """Each of the three is within the share."""
    start(node)
    load_cards(node)
    neighbour = Training(node, "bob", QUARTER, more=most_in(4096) - 1)
    third = f"{DOCKER} tools {WORK} -f -m {4096 - CONTEXT} 0"
    greedy = submit(node, "bob", QUARTER, f"{third} & {third} & {third}")
    node.wait_until(f"! test -e /run/gres/users/1002/grant.{greedy} && "
                    f"as-user bob gres logs {greedy} | grep -q stopping", 300)
    expect.contains(reason_of(node, greedy), "12G of gpu 2", "share of 4G")
    expect.eventually(lambda: not running(node), "its containers are gone")
    assert neighbour.grow(), "the memory was not freed"


def test_a_container_has_its_leases_cap(node):
    """Its user's other share gives the fence room for more."""
    start(node)
    load_cards(node, **CAPPING)
    other = Training(node, "bob", QUARTER)
    tries = "; ".join(f"{WORK} -x -m {most_in(4096) + more} 0; echo status \\$?" for more in (0, 1))
    run = submit(node, "bob", QUARTER,
                 f'{DOCKER} tools sh -c "sleep 15; {tries}"')  # three looks of the watch
    node.root(f"as-user bob gres wait {run}", seconds=300)
    expect_cap(gres(node, "bob", f"logs {run}").out)
    assert other.grow()


def test_rootless_containers_end_with_their_own_share(node):
    start(node, proxy=False)
    load_cards(node)
    shell = node.session("carol")
    shell.run("podman import /var/lib/node/tools.tar tools", seconds=300)
    # A user cannot mount /proc anew while the stand-in driver covers parts of it.
    podman = ("podman run --rm --network=none --pid=host -v /dev:/dev -v /:/node localhost/tools "
              f"{WORK} -f 0")
    runs, pids = [], []
    for _ in range(2):
        runs.append(shell.run(f"gres submit {QUARTER} -- {podman} 2>/dev/null").strip())
        node.wait_until(f"as-user carol gres logs {runs[-1]} | grep -qx '[0-9]*[0-9]'", 120)
        pids.append(int(gres(node, "carol", f"logs {runs[-1]}").out.split()[-1]))
    expect.contains(node.root(f"cat /proc/{pids[0]}/cgroup"), "libpod-")

    node.root(f"gres release {runs[0]}")
    await_no_lease(node, runs[0])
    expect.equal(node.alive(*pids), {pids[1]}, "the containers' programs")
    expect_leases(node, runs[1])
