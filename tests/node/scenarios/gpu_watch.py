"""Shares that are kept by watching the driver's figures."""

from harness import expect, long
from harness.layout import GPUS, SCRATCH, TESLA

from ._driver import STATE, set_facts
from ._leases import await_no_lease, gres, reserve, run, submit
from ._shares import (CONTEXT, Program, Training, await_warning, expect_leases, load_cards,
                      most_in, outlast_the_notice, reason_of)

MODE = "none"
QUARTER = "-G tesla:1 --gpu-mem=4G"
# With its context it uses 12G, which leaves less of the tesla than another quarter's limit.
TOO_MUCH = 12288 - CONTEXT
FIGURES = ("12G of gpu 2", "share of 4G")


def neighbour_of(node, user="alice"):
    """It has yet to use its share, and grows to just its limit."""
    return Training(node, user, QUARTER, more=most_in(4096) - 1)


def test_one_that_cuts_in_is_ended(node):
    load_cards(node)
    neighbour = neighbour_of(node)
    greedy = Training(node, "bob", QUARTER, first=TOO_MUCH)
    assert not neighbour.grow(), "the GPU had room"
    expect.contains(await_warning(node, greedy.lease), *FIGURES)

    await_no_lease(node, greedy.lease)
    expect.equal((greedy.lives(), neighbour.grow()), (False, True), "who has the memory")
    expect.contains(reason_of(node, greedy.lease), *FIGURES)
    expect_leases(node, neighbour.lease)


@long
def test_over_its_share_while_there_is_room(node):
    load_cards(node)
    neighbour = neighbour_of(node)
    shell = node.session("bob", f"exec gres shell {QUARTER}", terminal=True)
    lease = shell.probe().expect(TESLA).env["GRES_GRANT"]
    greedy = Program(node, first=6144 - CONTEXT, more=6144).start(shell)
    shell.seen = 0
    shell.expect(rf"lease {lease} uses 6G of gpu 2, over its share of 4G")
    outlast_the_notice(node)
    expect_leases(node, neighbour.lease, lease)

    assert greedy.grow(), "the GPU had no room"
    shell.expect(rf"lease {lease} has ended: it used 12G of gpu 2, over its share of 4G")
    await_no_lease(node, lease)
    expect.equal((greedy.lives(), neighbour.grow()), (False, True), "who has the memory")


@long
def test_one_that_heeds_the_warning_stays(node):
    load_cards(node)
    neighbour = neighbour_of(node)
    extra = f"gpu_work -m {TOO_MUCH - CONTEXT - 1} 0 >{SCRATCH}/extra"
    greedy = Training(node, "bob", QUARTER, before=extra)
    node.root(f"await 40 'journalctl -n9 -u gresd | grep \"{greedy.lease} uses 12G\"' && "
              f"kill $(<{SCRATCH}/extra)")
    outlast_the_notice(node)
    expect_leases(node, neighbour.lease, greedy.lease)
    assert greedy.grow() and neighbour.grow()


@long
def test_a_submitted_runs_processes_are_summed(node):
    """Each of the three is within the share."""
    load_cards(node)
    neighbour = neighbour_of(node)
    third = f"gpu_work -m {4096 - CONTEXT} 0"
    greedy = submit(node, "bob", QUARTER, f"{third}; {third}; {third}; exec sleep 999")
    node.wait_until("[ $(pgrep -cu bob -x gpu_work) = 3 ]")
    await_no_lease(node, greedy)
    expect.contains(gres(node, "bob", f"logs {greedy}").out, f"stopping run {greedy}", *FIGURES)
    node.root("! pgrep -u bob -x gpu_work")
    assert neighbour.grow(), "the memory was not freed"


@long
def test_a_process_in_the_service_manager_counts(node):
    """A rootless container is started so. It is its lease's, though its user has another."""
    load_cards(node)
    neighbour = neighbour_of(node, "bob")
    shell = node.session("bob", f"exec gres shell {QUARTER}")
    lease = shell.probe().env["GRES_GRANT"]
    moved = int(shell.run(f"systemd-run -q --user --scope gpu_work -m {TOO_MUCH} 0"))
    expect.contains(node.root(f"cat /proc/{moved}/cgroup"), "user@1002.service")

    await_no_lease(node, lease)
    expect.contains(reason_of(node, lease), *FIGURES)
    expect.equal((node.alive(moved), neighbour.grow()), (set(), True), "who has the memory")


@long
def test_a_silent_driver_ends_nothing(node):
    load_cards(node)
    neighbour = neighbour_of(node)
    greedy = Training(node, "bob", QUARTER, first=TOO_MUCH)
    node.root(f"await 40 'journalctl -n9 -u gresd | grep \"{greedy.lease} uses\"' && "
              f"echo >{STATE}/hang")
    expect.eventually(lambda: node.status()["driver_problem"], "the driver is seen to hang")
    node.root("sleep 20")  # the notice, and two looks
    expect_leases(node, neighbour.lease, greedy.lease)
    assert greedy.lives()

    set_facts(node, hang=None)
    node.wait_until(f"[ ! -e /proc/{greedy.pid} ]", 90)
    await_no_lease(node, greedy.lease)
    assert neighbour.grow(), "the memory was not freed"


@long
def test_advisory(node):
    load_cards(node, "GpuMemory=advisory", limits=1, persistent=1)
    neighbour = neighbour_of(node)
    greedy = Training(node, "bob", QUARTER, first=TOO_MUCH)
    expect.equal(greedy.view.env["GRES_GPU_MEM"], str(4 << 30), "the variable")
    node.root("sleep 25")  # a look, the notice, and two more
    expect_leases(node, neighbour.lease, greedy.lease)

    node.policy("KillGrace=1s")
    await_no_lease(node, greedy.lease)
    assert neighbour.grow(), "the memory was not freed"


@long
def test_shards(node):
    load_cards(node, autodetect=False, size_1=16384)
    part = (16384 - 512) // 4
    neighbour = Training(node, "alice", "--gres=shard:2", more=2 * part - CONTEXT - 1)
    greedy = Training(node, "bob", "--gres=shard:1", first=TOO_MUCH)
    expect.equal(greedy.view.expect(GPUS[1]).env["GRES_GPU_MEM"], str(part - 768 << 20))
    await_no_lease(node, greedy.lease)
    expect.contains(reason_of(node, greedy.lease), "12G of gpu 1")
    expect.equal((greedy.lives(), neighbour.grow()), (False, True), "who has the memory")


@long
def test_it_runs_only_while_a_gpu_is_shared(node):
    load_cards(node)
    reserve(node, "alice", "-G tesla:1")
    share = reserve(node, "bob", "--gpu-mem=1G")
    node.wait_until("pgrep -x gresd-shares")
    node.root(f"gres release {share}")
    node.wait_until("! pgrep -x gresd-shares")
    run(node, "bob", "-G1").expect(GPUS[0])
    node.root("! await 10 'pgrep -x gresd-shares'")
