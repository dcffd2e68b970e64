"""Shares that NVIDIA's limit on a cgroup keeps, against the stand-in for the driver."""

import shlex

from harness import expect, long
from harness.layout import TESLA

from ._driver import set_facts
from ._leases import Command, await_no_lease, gres, refused, reserve, run, submit
from ._shares import (CAPPING, CONTEXT, Program, Training, expect_cap, expect_leases, load_cards,
                      most_in, trying)

MODE = "none"
QUARTER = "-G tesla:1 --gpu-mem=4G"


def tried(node, user, request, share):
    return node.root(f"as-user {user} gres run {request} -- sh -c {shlex.quote(trying(share))}")


@long
def test_commands(node):
    load_cards(node, **CAPPING)
    # The user's other share does not raise a command's limit.
    other = Training(node, "alice", "-G tesla:1 --gpu-mem=2G", more=most_in(2048) - 1)
    expect_cap(tried(node, "alice", QUARTER, 4096))
    submitted = submit(node, "alice", QUARTER, trying(4096))
    expect_cap(gres(node, "alice", f"logs -f {submitted}").out)
    expect_cap(tried(node, "alice", f"-j {other.lease}", 2048))
    expect.equal([other.grow(), other.grow()], [True, False], "the other share's allocations")
    # The driver gives the limit as the card's size, so a fraction would shrink the share twice.
    assert "XLA_PYTHON_CLIENT_MEM_FRACTION" not in other.view.env, other.view.env

    # Each of two GPUs has its own limit.
    both = node.root("as-user bob gres run -G2 --gpu-mem=20G -- sh -c " + shlex.quote(
        f"other=$(gpu_work -m 20480 1) && {trying(20480)}; kill $other"))
    expect_cap(both)


@long
def test_logins(node):
    load_cards(node, **CAPPING)
    early = node.session("alice")
    early.probe().expect(set())
    first = reserve(node, "alice", QUARTER)
    expect_cap(early.run(f"unset CUDA_VISIBLE_DEVICES; {trying(4096)}"))
    expect_cap(node.login("alice", trying(4096)))
    expect_cap(early.run(f"systemd-run -q --user --scope sh -c '{trying(4096)}'"))

    second = reserve(node, "alice", "-G tesla:1 --gpu-mem=2G")
    expect_cap(early.run(trying(4096 + 2048 + 768)))
    node.root(f"gres release {first}")
    expect_cap(early.run(trying(2048)))

    # The slice and the login are the same cgroups as before.
    node.root(f"gres release {second}")
    reserve(node, "alice", "-G tesla:1")
    expect_cap(early.run(trying(12288)), capped=False)
    node.root("as-user alice gres release")
    expect_cap(tried(node, "alice", QUARTER, 4096))
    expect_cap(tried(node, "alice", "-G tesla:1", 12288), capped=False)


@long
def test_the_first_login_after_the_reservation(node):
    """The user's slice does not exist when the share is booked."""
    load_cards(node, **CAPPING)
    reserve(node, "dave", QUARTER)
    expect_cap(node.login("dave", trying(4096)))
    node.root("systemctl stop user-1004.slice")
    expect_cap(node.login("dave", trying(4096)))


@long
def test_a_reservation_outlasts_gresd_and_a_reload(node):
    load_cards(node, **CAPPING)
    lease = reserve(node, "alice", "-G tesla:1 --gpu-mem=10G")
    shell = node.session("alice")
    program = Program(node, first=most_in(10240) - 1).start(shell)
    node.root("systemctl kill -s KILL gresd; systemctl daemon-reload; systemctl restart gresd")
    expect_leases(node, lease)
    expect.equal([program.grow(), program.grow()], [True, False], "the allocations")
    node.root(f"kill {program.pid}")
    expect_cap(node.login("alice", trying(10240)))

    waiter = Command(node, "bob", "-G tesla:1 --gpu-mem=5G").waits("alice")
    expect_cap(tried(node, "carol", QUARTER + " -I -t 1m", 4096))
    node.root(f"gres release {lease}")
    waiter.started().expect(TESLA)


@long
def test_a_reservation_comes_back_from_the_export(node):
    """As after a boot, which would also take the stand-in away."""
    load_cards(node, **CAPPING)
    lease = reserve(node, "alice", "-G tesla:1 --gpu-mem=10G")
    node.root("systemctl stop gresd user-1001.slice; rm -r /run/gres; systemctl start gresd")
    node.wait_until(f"test -e /run/gres/users/1001/grant.{lease}")
    output = node.login("alice", f"echo $GRES_GPU_MEM; {trying(10240)}")
    expect.contains(output, str(10 << 30))
    expect_cap(output)
    refused(node, "bob", "run -I -G tesla:1 --gpu-mem=5G probe", 125, "busy", "alice")
    run(node, "bob", f"-I {QUARTER}").expect(TESLA)


@long
def test_a_login_that_outlives_its_chosen_share(node):
    """It gets the other reservation, and with it that one's limit."""
    load_cards(node, **CAPPING)
    chosen = reserve(node, "alice", QUARTER)
    reserve(node, "alice", "-G tesla:1 --gpu-mem=2G")
    node.root(f"as-user alice gres use {chosen}")
    shell = node.session("alice")
    expect_cap(shell.run(trying(4096)))
    node.root(f"gres release {chosen}")
    expect_cap(shell.run(trying(2048)))
    node.root("as-user alice gres release")
    reserve(node, "alice", "-G tesla:1")
    expect_cap(shell.run(trying(12288)), capped=False)


@long
def test_a_login_keeps_what_fits_the_reservation_that_is_left(node):
    load_cards(node, **CAPPING)
    first, second = (reserve(node, "alice", QUARTER) for _ in range(2))
    shell = node.session("alice")
    large, small = (Program(node, first=size).start(shell) for size in (6144, 1024))
    node.root(f"gres release {first}")
    expect.equal(node.alive(large.pid, small.pid), {small.pid}, "what lives on")
    expect_leases(node, second)
    expect_cap(shell.run(trying(4096 - 1024 - CONTEXT)))


@long
def test_a_login_that_takes_a_runs_part_of_the_slice(node):
    """The driver charges the run apart, so the slice's limit has room to spare. The watch acts."""
    load_cards(node, **CAPPING)
    reservation = reserve(node, "alice", "-G tesla:1 --gpu-mem=2G")
    command = Training(node, "alice", "-G tesla:1 --gpu-mem=6G", first=6144)
    neighbour = Training(node, "bob", QUARTER, more=most_in(4096) - 1)
    program = Program(node, first=8192).start(node.session("alice"))
    await_no_lease(node, reservation)
    expect.equal((program.lives(), command.lives(), neighbour.grow()), (False, True, True),
                 "who has the memory")


@long
def test_a_driver_that_hangs_at_the_cap(node):
    load_cards(node, **CAPPING)
    lease = reserve(node, "alice", QUARTER)
    set_facts(node, hang="")
    shell = node.session("alice")
    shell.probe().expect(TESLA)
    run(node, "alice", f"-j {lease}").expect(TESLA)
    set_facts(node, hang=None)
    expect.eventually(lambda: "status 3" in shell.run(trying(4096)), "the cap is put on", 120)
    expect_cap(shell.run(trying(4096)))


def expect_the_watch(node):
    neighbour = Training(node, "alice", QUARTER, more=4096)
    greedy = Training(node, "bob", QUARTER, first=12000)
    await_no_lease(node, greedy.lease)
    expect.equal((greedy.lives(), neighbour.grow()), (False, True), "who has the memory")


@long
def test_a_cap_that_fails_leaves_the_watch(node):
    load_cards(node, limits=0, persistent=1)
    expect_the_watch(node)
    expect.contains(node.root("journalctl -n99 -u gresd"), "was not put on", "does not support")

    node.root("gres release --user alice --reason=test")
    set_facts(node, limits=1)
    expect_cap(tried(node, "bob", QUARTER, 4096))


@long
def test_without_persistence_the_watch_keeps_a_share(node):
    load_cards(node, limits=1)
    expect_the_watch(node)
