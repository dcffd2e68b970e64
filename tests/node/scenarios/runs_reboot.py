"""Holds, the order, chains, notices and retries across a reboot without warning."""

from harness import expect, long
from harness.layout import GPUS, TESLA

from ._leases import refused, reserve, submit
from ._runs import (await_lines, await_runs, done, lines, notify, queue, show, shown, span, sweep,
                    view_of)

MODE = "none"
LAST = True
WORK = "/home/alice/work"  # unlike SCRATCH, it outlasts the reboot


def make_directory(node):
    node.preserve(WORK)
    node.root(f"install -d -o alice -m 777 {WORK} && sync")


@long
def test_the_queue_keeps_its_order(node):
    make_directory(node)
    sign = f"echo $GRES_GRANT >>{WORK}/starts"
    blocker = reserve(node, "carol", "-G tesla:1")
    mine = reserve(node, "alice", "-G a100:2")
    a, b, c, d, e = runs = sweep(node, "alice", "-G tesla:1 --array=1-5%1", sign)
    follower = submit(node, "alice", f"-j {mine} -G1 --after={d}", "probe")
    done(node, "alice", f"hold {a}")
    node.root(f"gres hold {b}")
    done(node, "alice", f"top {e} {d}")
    before = queue(node)

    node.reboot(sync=False)
    expect.eventually(lambda: list(queue(node)) == list(before), "the queue is as it was")
    expect.equal(shown(node, "alice", runs, "state"), ["held"] * 2 + ["waiting"] * 3)
    node.root(f"gres release {blocker}")
    await_runs(node, "alice", [c, follower])
    assert view_of(node, "alice", follower).gres in GPUS[:2], "the run in the reservation"
    refused(node, "alice", f"unhold {span(runs)}", 1, f"run {b} is held by root")
    await_runs(node, "alice", [a])
    expect.equal((lines(node, f"{WORK}/starts"), list(queue(node))), ([e, d, c, a], [b]))


@long
def test_a_run_that_the_reboot_ended(node):
    make_directory(node)
    tell = notify("echo $GRES_ID $GRES_STATUS $SECRET $GRES_REASON >>told; sync")
    call = (f"umask 027; as-user alice env -C {WORK} SECRET=x nice -n 7 gres submit {tell} "
            "-G tesla:1")
    early = node.root(f"{call} true").strip()
    await_lines(node, f"{WORK}/told", 1)
    cut = node.root(f"{call} sh -c 'probe; echo $PWD $SECRET $(umask) $(nice); "
                    "[ -e mended ] || exec sleep 999'").strip()
    follower = node.root(f"{call} --after={cut} true").strip()
    view_of(node, "alice", cut)
    node.root(f"touch {WORK}/mended")

    node.reboot()
    told = {line.split()[0]: line for line in await_lines(node, f"{WORK}/told", 3, 180)}
    expect.contains(told[cut], " 125 x ", "the node went down")
    expect.contains(told[follower], " 125 x ", cut)
    expect.equal(shown(node, "alice", [early, cut, follower], "state"),
                 ["succeeded", "failed", "cancelled"])

    again = done(node, "alice", f"retry --failed {early}-{follower}").split()
    await_runs(node, "alice", again)
    view_of(node, "alice", again[0]).expect(TESLA)
    expect.contains(done(node, "alice", f"logs {again[0]}"), f"\n{WORK} x 0027 7\n")
    expect.equal(show(node, "alice", again[1])["after"], again[0], "what the retry followed")
    expect.equal(sorted(line.split()[0] for line in await_lines(node, f"{WORK}/told", 5)),
                 sorted([early, cut, follower, *again]), "the notices")
